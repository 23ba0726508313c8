"""The textbook problems, problems from users' files, and models of Gymnasium's toy-text tasks."""
