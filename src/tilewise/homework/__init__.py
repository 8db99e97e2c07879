"""Sets homework: a handout for the students, and an autograder that judges what they hand in."""
