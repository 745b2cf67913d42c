"""How the conductor and its model talk."""
