from tests.support.in_memory import learn, put, under


def test_the_scorer_logs_strings_among_numbers_and_kept_names_that_no_event_has(in_memory, caplog):
    def event(amount, i=0):
        return {"features": {"amount": amount, "shop": "xy"[i % 2], "ref": f"r{i}"}, "label": "ab"[i % 2]}

    learn(in_memory, [event(i * i / 7, i) for i in range(100)])
    put(in_memory, [*map(event, ["900,00", "n/a", "900.00", 900, None])], kind="unlabelled")
    under(in_memory, output={"keep": ["amout", "amount"]}).score(drain=True)
    assert [each.split(",")[0] for each in caplog.messages if each[0].isdigit() and "records in" not in each] == [
        "5 predictions kept null for 'amout'",
        "2 values of 'amount' are no numbers",
    ]
