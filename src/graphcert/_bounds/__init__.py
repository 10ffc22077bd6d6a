"""The mathematics of a certificate, on numbers alone. `docs/method.md` derives it.

confidence  votes -> bounds on the class probabilities, also when stopping early
quantiles   sorted outputs -> bounds on their median
atoms       flips -> the two laws that they tell apart -> worst and best case
allowances  a budget -> the counts of flips that it pays for
splits      a budget -> the ways to spend it that matter
decide      bounds and a budget -> certified or not
fronts      a monotone test -> its Pareto front
shared      the flips that each target needs in its field -> how many one attack can break
"""
