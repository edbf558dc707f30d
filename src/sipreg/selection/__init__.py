"""Model selection: learn hyperparameters from the evidence."""
