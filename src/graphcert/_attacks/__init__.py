"""Searches for flips that change an answer: the upper bound to a certificate's lower bound."""
