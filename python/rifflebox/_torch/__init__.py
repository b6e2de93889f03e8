"""The operators as PyTorch sees them. Only a call that PyTorch must see imports this.

`calls` has the functions of the native module. It hands each call to `dispatch`, along with an
`Operator`, which the registry describes. The modules that are named for kinds of operator add the
derivatives.
"""
