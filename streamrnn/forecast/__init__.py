"""What Forecaster is made of: its tick, its intervals and its alarm."""
