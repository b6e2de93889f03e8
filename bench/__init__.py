"""Times rifflebox beside the installed peers: `python -m bench --help`, from the repository root.

To add an operator, write a module in `suites/` with a `cases(device)` function and list it in
`suites/__init__.py`. `case.py` describes what it returns, and `jobs.py` builds that for
an operator on tensors.
"""
