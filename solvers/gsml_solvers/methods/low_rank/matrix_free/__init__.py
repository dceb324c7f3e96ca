"""The low-rank solver with products in place of its D x D matrices. The factor is held as (D, r)."""
