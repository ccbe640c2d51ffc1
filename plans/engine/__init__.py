"""Reading, ordering, analysing and slicing a plan. It needs no Django and no server."""
