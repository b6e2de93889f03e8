"""The operators under JAX's transformations. Only a call with a tracer imports this.

Such a call is wrapped twice: by `gradients` for `jax.grad`, and inside that by `batching` for
`jax.vmap`. `xla` puts it into the program.
"""
