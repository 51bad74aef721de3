"""What a job is made of, as plain classes. This layer imports no other."""
