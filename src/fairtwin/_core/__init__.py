"""The private ground floor: what every other package needs, written once."""
