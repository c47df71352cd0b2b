"""A synthetic corpus of domestic sounds, as microphone arrays in an apartment hear them."""
