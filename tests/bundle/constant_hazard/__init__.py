"""The smallest complete kind: a death hazard that is the same for everyone, at all times."""
