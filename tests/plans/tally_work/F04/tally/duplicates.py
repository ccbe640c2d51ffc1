def drop(entries):
    return list(dict.fromkeys(entries))
