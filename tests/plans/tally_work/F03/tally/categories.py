WORDS = {"bakery": "food", "rail": "travel"}


def of(payee):
    return next((WORDS[word] for word in payee.lower().split() if word in WORDS), "other")
