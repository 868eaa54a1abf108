from contextlib import closing
from threading import Barrier, Event, get_ident

from stream_nb.service.lookahead import THREADS, Lookahead


def test_the_loop_prepares_later_pieces_while_it_waits_and_still_gets_them_in_order():
    all_are_busy, last_is_prepared = Barrier(THREADS + 1, timeout=60), Event()
    with closing(Lookahead()) as lookahead:
        for number in range(THREADS):
            lookahead.add(number, lambda: all_are_busy.wait() >= 0 and last_is_prepared.wait(60))
        all_are_busy.wait()
        lookahead.add("last", lambda: last_is_prepared.set() or get_ident())
        assert list(lookahead.take(0)) == [*((number, True) for number in range(THREADS)), ("last", get_ident())]
