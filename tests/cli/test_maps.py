from pathlib import Path

import numpy as np
import polars as pl
import pytest
import rasterio
from numpy.testing import assert_allclose


def test_a_raster_has_the_grids_values(run, model):
    options = "--grid angle=0:4:3 --grid speed=1:2:2 --above 1 --function"
    result, rows = (
        run(f"predict m.sipreg {options} -o m.tif --crs EPSG:28992"),
        run(f"predict m.sipreg {options}").frame,
    )
    assert "'angle' running east and 'speed' north, in Amersfoort" in result.err
    with rasterio.open("m.tif") as raster:
        assert raster.descriptions == ("mean", "std", "lower", "upper", "p_above")
        assert_allclose(
            [*raster.sample(rows.select("angle", "speed").rows())], rows.select(raster.descriptions)
        )


@pytest.mark.parametrize(("options", "west"), [("--coordinates lon,lat", 170), ("", -180)])
def test_latitude_runs_north_wherever_its_column_is(run, refusal, options, west):
    lat, lon = (part.ravel() for part in np.meshgrid([10, 20, 30.0], [170, 175, -180, -175.0]))
    pl.DataFrame(
        {"lat": lat, "lon": lon, "depth": np.arange(12) % 5, "z": np.sin(lat) + lon % 360}
    ).write_csv("d.csv")
    run(f"fit d.csv -t z -o m --regularity 0.5 {options}")
    assert "Held 'depth' at 1.5." in run("predict m --grid lat --grid lon -o m.tif").err
    with rasterio.open("m.tif") as raster:
        assert_allclose(raster.xy(0, 0), [west, 30])
        assert raster.crs == ("EPSG:4326" if options else None)
    assert "cells along two features" in refusal("predict m --grid 3 -o m.tif")


def test_averages_by_label(run, model):
    Path("q.csv").write_text(
        "speed,angle,land,size\n1,1,=ZA,1\n9,2,NA,1\n2,2,=ZA,3\n3,3,,1\n,3,NA,1\n3,1,BW,2\n"
    )
    result = run("predict m.sipreg q.csv --average-by land --weight size")
    X = pl.DataFrame({"speed": [1.0, 9, 2, 3], "angle": [1.0, 2, 2, 1]})
    expected = model.posterior(X, weights=[[0.25, 0, 0.75, 0], [0, 1, 0, 0], [0, 0, 0, 1]])
    assert result.frame.select("land", "cells", "outside").rows() == [
        ("'=ZA", 2, False),
        ("NA", 1, True),
        ("BW", 1, False),
    ]
    assert_allclose(result.frame.select("mean", "std").to_numpy().T, [expected.mean, expected.std])
    assert "Left out 1 row with no 'land'.\nLeft out of the averages 1 row with an empty cell." in result.err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("data.csv -o m.tif", "A raster needs --grid"),
        ("--grid --crs 4326", "--crs goes with a raster"),
        ("--grid -o m.tif --crs Dutch", "not a known EPSG code"),
        ("--grid 20000 -o m.tif", "the limit is 4 GB"),
        ("--grid --average-by load", "neither --grid nor --slope"),
        ("data.csv --weight load", "--weight goes with --average-by"),
        ("data.csv --average-by land", "no column 'land'"),
    ],
)
def test_mistakes(refusal, model, options, message):
    assert message in refusal(f"predict m.sipreg {options}")
    assert not Path("m.tif").exists()
