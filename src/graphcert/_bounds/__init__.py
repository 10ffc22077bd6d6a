"""The mathematics of a certificate, on numbers alone. `docs/method.md` derives it.

confidence  votes -> bounds on the class probabilities
looks       alpha -> its shares, for stopping early
atoms       flips -> the two laws that they tell apart
curve       the two laws -> worst and best case
splits      a budget -> the ways to spend it that matter
decide      bounds and a budget -> certified or not
fronts      a monotone test -> its Pareto front
"""
