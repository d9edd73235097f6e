"""The physics tracker: a policy that keeps a free-standing H1 on a stream of reference poses."""
