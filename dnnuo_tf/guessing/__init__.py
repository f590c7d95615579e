"""Guessed labels. Arrays go in and come out; nothing here knows of Keras models."""
