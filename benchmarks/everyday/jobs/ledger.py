"""Each account's monthly balance, with VAT, in exact decimals."""

from decimal import ROUND_HALF_UP, Decimal, InvalidOperation

from mapmill import Job

VAT = Decimal("0.19")
CENT = Decimal("0.01")


def entries(_, line):
    try:
        day, account, side, amount = line.split(";")
        amount = Decimal(amount)
    except (ValueError, InvalidOperation):
        return
    yield (account, day[:7]), amount if side == "C" else -amount


def balance(key, amounts):
    net = sum(amounts)
    if net.is_finite() and abs(net) < 10**20:
        yield key, (net, (net * VAT).quantize(CENT, ROUND_HALF_UP) + 0)


job = Job(mapper=entries, reducer=balance)
