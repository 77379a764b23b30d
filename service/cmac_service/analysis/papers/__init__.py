"""The two papers' figures and numbers, computed with the product's own learners."""
