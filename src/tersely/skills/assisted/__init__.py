"""A model writes the skill anew; code and a separate audit decide what stands."""
