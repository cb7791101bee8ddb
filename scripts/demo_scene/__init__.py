"""The parts of the demo scene. +Y is up, and the first view looks from +Z."""
