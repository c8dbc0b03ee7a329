"""Predicting an outcome from motion types, with folds that leave out whole groups."""
