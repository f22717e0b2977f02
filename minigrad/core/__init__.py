"""The engine. It knows how derivatives combine, and not one derivative.

Read it in this order:

    tangents.py         Zero, DoesNotExist and Thunk
    tracing.py          traced values, levelled traces and `bind`
    rule.py             a rule, as the engine sees it
    differentiation.py  what the two modes share: choosing a rule
    forward.py          forward mode: a tangent travels with each value
    reverse.py          reverse mode: write a tape ...
    sweep.py            ... and read it backwards
    values.py           shapes, dtypes and copies of constants
"""
