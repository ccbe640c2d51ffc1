from ninja import Router

router = Router(tags=["Quick actions"])
