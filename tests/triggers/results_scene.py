from tests.triggers.orders import Orders, order


def fill(team, private, values):
    orders = Orders(team, "price-lists")
    room = team.org.place_set.get(name="ops", platform="room")
    result = orders.hand_in(orders.ask(private, room), order(10, customer=private))
    return {"passed": result.pk}
