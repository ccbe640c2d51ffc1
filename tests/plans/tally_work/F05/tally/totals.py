def by(entries, key):
    totals = {}
    for entry in sorted(entries, key=key):
        totals[key(entry)] = totals.get(key(entry), 0) + entry.cents
    return totals
