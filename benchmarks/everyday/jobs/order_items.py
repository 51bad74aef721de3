"""Units, revenue and coupon use per country and category, from orders with nested items."""

from mapmill import Job


def items(_, order):
    if order.get("status") == "cancelled":
        return
    country = order.get("customer", {}).get("address", {}).get("country", "??")
    for item in order.get("items", []):
        yield (country, item["category"]), item


def totals(key, items):
    units = cents = coupons = 0
    for item in items:
        units += item["qty"]
        cents += item["qty"] * item["cents"]
        if "coupon" in item:
            coupons += 1
    yield key, (units, cents, coupons)


job = Job(mapper=items, reducer=totals, input_format="jsonl")
