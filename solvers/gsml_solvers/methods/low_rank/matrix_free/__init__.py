"""The low-rank solver with products in place of D x D matrices. The factor is held as (D, r)."""
