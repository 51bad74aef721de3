"""A maker for each job here: see ../rows.py."""

from rows import (
    BLANKS,
    CHUNK,
    HUGE,
    NUMBERS,
    POISON,
    POOL,
    PROSE,
    amounts,
    clock,
    days,
    names,
    numbers,
    pages,
    pool,
    prose,
    rng,
    serial,
    vocabulary,
    words,
)


def airline_delay(size):
    ports = [name[:3].upper() for name in names(300) if len(name) > 2]
    header = "Year,Month,Day,Carrier,FlightNum,Origin,Dest,DepDelay,ArrDelay,Distance,Cancelled"
    delays = [d - 20 for d in amounts(3, 0.9)]
    late = [f"{d + rng.randint(-9, 9)},{d},{rng.randint(90, 2700)},0" for d in delays]
    columns = [
        pool((d.replace("-0", "-").replace("-", ",") for d in days(366)), end=","),
        pool(
            ["WN", "AA", "DL", "UA", "OO", "B6", "AS", "NK", "F9", "HA", "YX", "MQ", "9E", "G4", "aa"],
            0.8,
            ",",
        ),
        pool(range(1, 7000), end=","),
        pool(ports, 0.9, ","),
        pool(ports, 0.9, ","),
        pool(late + ["NA,NA,412,1"] * 150 + ["12,NA,980,0"] * 20, end="\n"),
    ]
    odd = numbers("2024,7,4,%s,88,ORD,SFO,3,%s,1846,0", "AA", "Z") + [
        header,
        "2024,7,4,AA,88",
        "2024,7,4,aß,1,MÜC,ZRH,0,16,160,0",
        "2024,7,4,DL,2,ATL,JFK,0,99,760,1\r",
    ]
    return [("flights.csv", 1, header, columns, odd)]


def dept_salary(size):
    people = names(6000) + ["Müller", "Nguyễn", "O'Neil"]
    depts = ["Engineering", "Sales", "sales ", "Customer Care", "R&D", "FINANCE"] + names(120)
    pay = [f'"${p:,}"' if i % 5 == 0 else p for i, p in enumerate(amounts(11, 0.4))]
    header = "id,name,department,title,hired,salary,status"
    columns = [
        serial(10000, ',"'),
        pool(people, 0.5, ", "),
        pool(people[::7], 0.5, '",'),
        pool(depts, 0.9, ","),
        pool(["Analyst", "Engineer", "Clerk", '"Manager, Senior"', "Director"], 1, ","),
        pool(days(1000), end=","),
        pool(pay, end=","),
        pool(["active", "left", "on leave"], 3, "\n"),
    ]
    odd = numbers('1,"Doe, Jo",%s,Clerk,2024-01-01,%s,active', "Temps", "Board ") + [
        header,
        '2,"Roe, Al",Sales',
        '3,"Li, ""Bo""",\u3000研发\u00a0,Clerk,2024-01-01,50000,active',
        '4,"never closed,Sales,Clerk,2024-01-01,1,active',
        "5,Kim,,Clerk,2024-01-01,41000,active\r",
        "6,Ann,ǆ o'brien ßtudio,Clerk,2024-01-01,39000,active",
    ]
    return [("staff.csv", 1, header, columns, odd)]


def slowest_call(size):
    paths = ["/v1/items", "/v1/search", "/healthz", "/v1/cart", "/v1/login", "/v2/caf\\u00e9"]
    columns = [
        pool(f'{{"ts": "{d}T' for d in days(30)),
        pool(clock(), end='Z", "account": '),
        pool(rng.sample(range(10, 900000), 40000), 0.6, ', "path": "'),
        pool(paths, 1, '", "status": '),
        pool([200, 201, 404, 500, 401, 503], 2.5, ', "timing": {"db_ms": '),
        pool(amounts(2, 1), end=', "total_ms": '),
        pool(amounts(4.5, 1.1), end="}}\n"),
    ]
    row = '{"account": %s, "timing": {"total_ms": %s}}'
    odd = (
        numbers('{"account": %s, "timing": {"total_ms": "%s"}}', "7", "-1")
        + [
            row % pair
            for pair in [
                (HUGE, 5),
                (1, HUGE),
                (2, "NaN"),
                (2, "Infinity"),
                (3, 12.9),
                (4, "true"),
                (5, "null"),
                ('"+5"', "1e2"),
                ('"\u0666"', 8),
                (6.0, 9),
                ("null", 1),
            ]
        ]
        + [
            '{"account": 8, "account": 9, "path": "/商品", "timing": {"total_ms": 3}}\r',
            "[1, 2]",
            "null",
            '{"account": 8, "timing": {"total_',
            '{"account": 8}',
        ]
    )
    return [("gateway.jsonl", 1, "# gateway export", columns, odd)]


def orders_join(size):
    people = names(6000) + ["Müller", "Nguyễn", "王"]
    count = max(10, int(size * 0.1 / 24))  # about as many as customers.tsv holds
    ids = range(1000, 1000 + count + count // 30)
    customers = [
        serial(1000, "\t"),
        pool(people[::7], 0.5, " "),
        pool(people, end="\t"),
        pool(["US", "DE", "GB", "FR", "BR", "IN", "JP"], 1, "\n"),
    ]
    orders = [
        serial(5000000, ","),
        lambda row: [f"{n}," for n in rng.choices(ids, k=CHUNK)],
        pool(days(366), end=","),
        pool(amounts(8, 1), end=","),
        pool(["delivered", "shipped", "returned"], 2, "\n"),
    ]
    odd_customers = [
        "+5\tPlus Five\tUS",
        "\u0664\u0662\t李\u3000雷\tCN",
        f"{HUGE}\tBig Id\tGB",
        "1_000\tTwice Listed\tFR",
        "nan\tNobody\tUS",
        "77\tShort Row",
    ] + BLANKS
    odd_orders = (
        numbers("1,%s,2024-06-01,%s,shipped", "1001", "9")
        + ["2,1002"]
        + [f"3,{n},2024-06-02,250,delivered" for n in NUMBERS + POISON]
    )
    return [
        ("customers.tsv", 0.1, "id\tname\tcountry", customers, odd_customers),
        ("orders.csv", 0.9, "order,customer,day,cents,state", orders, odd_orders),
    ]


def sessions(size):
    ips = [f"10.{n >> 16}.{n >> 8 & 255}.{n & 255}" for n in range(20000)]
    dates = [f"{d:02}/Mar/2026:" for d in range(1, 6)]
    columns = [
        pool(ips, 0.5, " - - ["),
        pool(dates),
        pool(clock(), end=' +0000] "GET '),
        pool(pages(), 0.9, ' HTTP/1.1" '),
        pool([200, 304, 404], 3, " "),
        pool(amounts(8, 1), end=' "-" "Mozilla/5.0 (X11)"\n'),
    ]
    odd = ['10.0.0.1 - - [01/Mar/2026:10:00:00 +0800] "GET /商品 HTTP/1.1" 200 - "-" "-"', "-"] + BLANKS
    return [("access.log", 1, "", columns, odd)]


def dedup(size):
    ids = range(size // 160)
    columns = [
        lambda row: [f'{{"id":"e{n}","user":"' for n in rng.choices(ids, k=CHUNK)],
        pool(words(30000), 0.5, '","ts":"'),
        pool(days(5), end="T"),
        lambda row: [
            f"{n // 3600000 % 24:02}:{n // 60000 % 60:02}:{n // 1000 % 60:02}.{n % 1000:03}"
            for n in range(row, row + CHUNK)
        ],
        pool(["view", "click", "buy"], 1, '","props":{"path":"'),
        pool(pages(), 0.9, '","ms":'),
        pool(amounts(4, 1), end="}}\n"),
    ]
    columns[4] = ['Z","type":"' + kind for kind in columns[4]]
    odd = ['{"ts":"2024-01-09","id":"e1"}', '{"id":"商","ts":"2024-01-01","amount":9.5,"tags":[1,"a",null]}']
    return [("events.jsonl", 1, "", columns, odd)]


def kmeans(size):
    values = [f"{rng.uniform(0, 100):.3f}" for _ in range(30000)]
    columns = [pool(values, end=" ") for _ in range(5)] + [pool(values, end="\n")]
    return [("points.txt", 0.5, "", columns, ["1e1 +5 1_0 \u0664 0 -0\r", "\t1 2  3 4 5 6 "])]


def similar_films(size):
    def rated(row):  # Twenty different films to a user.
        return [f"{(row + n) // 20},{n % 20 * 60 + int(rng.paretovariate(0.7)) % 60}," for n in range(CHUNK)]

    return [
        (
            "ratings.csv",
            0.1,
            "",
            [rated, pool(range(1, 6), end=","), pool(range(10**9, 10**9 + 9999), end="\n")],
            [],
        )
    ]


def matmul(size):
    """120 by 120 at any size."""
    cells = [f"{m},{i},{j}," for m in "AB" for i in range(120) for j in range(120)]
    lines = [f"{cell}{rng.randint(-9, 9)}" for cell in cells]
    return [("matrix.txt", 0, "\n".join(lines), [], [])]


def people_you_may_know(size):
    users = size // 3000

    def friends(row):
        return [
            ",".join(
                map(
                    str,
                    sorted(
                        {(row + n + int(rng.gauss(0, 60))) % users for _ in range(rng.randint(2, 20))}
                        - {row + n}
                    ),
                )
            )
            + "\n"
            for n in range(CHUNK)
        ]

    return [("friends.txt", 0.02, "", [serial(0, "\t"), friends], [])]


def _neighbours(nodes, separator, prefix=""):
    """A column of lists of 1 to 12 nodes, where a few nodes are linked to far more often than the rest."""

    def some():
        return separator.join(f"{prefix}{int(nodes * rng.random() ** 2)}" for _ in range(rng.randint(1, 12)))

    return lambda row: [f"{some()}\n" for _ in range(CHUNK)]


def pagerank(size):
    columns = [["p"] * POOL, serial(0, "\t"), _neighbours(size // 300, " ", "p")]
    odd = ["lonely\t", "首页\tp1 p1 首页", "p2\tp3\u3000p4\r"] + BLANKS
    return [("links.txt", 0.2, "", columns, odd)]


def shortest_paths(size):
    columns = [serial(0, "\t"), pool(["INF", 4, 3, 2, 1], 1, "\t"), _neighbours(size // 170, ",")]
    odd = numbers("%s\t%s\t1,2", "5", "9") + [f"{HUGE}\t0\t3", f"6\t1\t{HUGE},7", "8\tINF\t"]
    return [("graph.tsv", 0.3, "", columns, odd)]


def baskets(size):
    goods = pool(words(2500), 0.9)

    def items(row):
        return [",".join(rng.choices(goods, k=rng.randint(1, 12))) + "\n" for _ in range(CHUNK)]

    odd = ["1, milk ,milk,,豆腐", "2", "3,crème fraîche,Bread,bread\r"] + BLANKS
    return [("baskets.csv", 0.15, "", [serial(100000, ","), items], odd)]


def _sentences(count):
    """Columns that make `count` words of text, and end the line."""
    word = pool(vocabulary(), 1)
    marked = [
        f"{w}, " if i % 9 == 0 else f"{w.title()} " if i % 11 == 0 else f"{w} " for i, w in enumerate(word)
    ]
    return [marked] * (count - 1) + [[f"{w}.\n" for w in word]]


def naive_bayes(size):
    columns = [pool(["positive", "negative", "neutral", "spam"], 0.7, "\t"), *_sentences(25)]
    return [("reviews.tsv", 0.5, "", columns, [f"好评\t{line}" for line in PROSE] + BLANKS)]


def tfidf(size):
    columns = [["doc"] * POOL, serial(100000, "\t"), *_sentences(60)]
    odd = [f"文{i}\t{line}" for i, line in enumerate(PROSE)] + BLANKS
    return [("documents.tsv", 0.25, "", columns, odd)]


def order_items(size):
    categories, skus, prices = pool(words(60), 0.8), pool(range(10000, 60000), 0.7), amounts(7, 1)

    def item():
        coupon = ', "coupon": "SPRING10"' if rng.random() < 0.15 else ""
        return (
            f'{{"sku": "S{rng.choice(skus)}", "category": "{rng.choice(categories)}", '
            f'"qty": {rng.randint(1, 4)}, "cents": {rng.choice(prices)}{coupon}}}'
        )

    columns = [
        ['{"id": '] * POOL,
        serial(700000, ', "status": "'),
        pool(["paid", "shipped", "cancelled"], 1.5, '", "customer": {"name": "'),
        pool(names(6000), 0.5, '", "address": {"city": "'),
        pool(names(400), 1, '", "country": "'),
        pool(["US", "DE", "GB", "FR", "BR", "IN", "JP"], 1, '"}}, "items": ['),
        [", ".join(item() for _ in range(rng.randint(1, 4))) + "]}\n" for _ in range(POOL)],
    ]
    odd = [
        '{"id": 1, "items": [{"category": "茶", "qty": 1.5, "cents": 300, "tags": ["a", null]}]}',
        f'{{"id": 2, "customer": {{}}, "items": [{{"cents": {HUGE}, "qty": true, "category": "gold"}}]}}',
        '{"id": 3, "items": [{"category": "void", "qty": 1, "cents": NaN, "coupon": null}]}',
        '{"id": 4, "status": null}\r',
    ]
    return [("orders.jsonl", 1, "", columns, odd)]


def ledger(size):
    columns = [
        pool(days(366), end=";"),
        pool((f"DE{n}" for n in rng.sample(range(10**7, 10**8), 8000)), 0.7, ";"),
        pool("CD", 0.3, ";"),
        pool((f"{cents // 100}.{cents % 100:02}" for cents in amounts(8, 1.3)), end="\n"),
    ]
    return [
        ("ledger.csv", 0.7, "day;account;side;amount", columns, numbers("2024-05-01;%s;C;%s", "DE1", "X"))
    ]


def weather(size):
    years = [f"{year}{day[4:]}" for year in range(2015, 2025) for day in days(366) if day[5:] != "02-29"]
    columns = [
        pool((f"USW{n:05}" for n in rng.sample(range(99999), 3000)), end=","),
        pool(years, end=","),
        pool((f"{rng.gauss(12, 9) + 0.001:.1f}".replace("-0.0", "0.0") for _ in range(9000)), end=","),
        pool([""] * 900 + amounts(1, 1.2), end="\n"),
    ]
    odd = numbers("%s,2020-06-01,%s,3", "USW1", "Z") + [f"北京,20200601,35,{HUGE}", "USW2,2020-02-30,1,1"]
    return [("readings.csv", 0.5, "station,day,temperature,rain", columns, odd)]


def unique_visitors(size):
    columns = [
        pool(range(1700000000, 1700086400), end="\t"),
        pool((f"u{n}" for n in range(200000)), 0.6, "\t"),
        pool(pages(), 0.9, "\t"),
        pool(["direct", "search", "mail", "social"], 1, "\n"),
    ]
    odd = ["1\t\t/home\tdirect", "2\t用户\t/商品\tmail\r", "3\tu1\t/home"] + BLANKS
    return [("clicks.tsv", 0.6, "", columns, odd)]


def class_means(size):
    values = [f"{rng.gauss(0, 3):.4f}" for _ in range(30000)]
    columns = [pool(names(200), 0.5, ","), *[pool(values, end=",")] * 15, pool(values, end="\n")]
    header = ",".join(["label", *(f"f{i}" for i in range(16))])
    return [
        ("samples.csv", 1, header, columns, numbers("%s" + ",1" * 15 + ",%s", "Odd", "Z") + ["Short,1,2"])
    ]


def stripes(size):
    [(name, _, header, columns, odd)] = prose(size)
    return [(name, 0.1, header, columns, odd)]


def trips(size):
    def times(row):
        starts = [rng.randrange(21600, 79200) for _ in range(CHUNK)]
        return [
            f"{day} {hours[start]},{day} {hours[start + min(length, 7000)]},"
            for day, start, length in zip(rng.choices(dates, k=CHUNK), starts, rng.choices(lengths, k=CHUNK))
        ]

    hours = [f"{s // 3600:02}:{s // 60 % 60:02}:{s % 60:02}" for s in range(86400)]
    dates, lengths = days(120), amounts(6.5, 0.9)
    columns = [
        serial(9000000, ","),
        times,
        pool(names(700), 0.6, " St,"),
        pool(["member", "casual"], 1, "\n"),
    ]
    odd = [
        "1,2024-03-31T01:30:00+01:00,2024-03-31T03:30:00+02:00,Zürich HB,member",
        "2,2024-01-05 10:00:00.250,2024-01-09,Lost St,casual",
        "3,2024-01-05 10:00:00Z,2024-01-05 11:00:00,Mixed St,casual",
        "4,0001-01-01,9999-12-31,Default St,member",
        "5,2024-01-05 10:00:00,,Open St,member",
    ]
    return [("trips.csv", 1, "id,started,ended,station,rider", columns, odd + BLANKS)]


def triangles(size):
    nodes = size // 2000

    def edges(row):
        starts = rng.choices(range(nodes), k=CHUNK)
        return [f"{a} {(a + int(rng.gauss(0, 25))) % nodes}\n" for a in starts]

    odd = ["# a comment", f"1 {HUGE}", f"2 {HUGE}", "1\t2\r", "\u0664 +5", "1 2 3"] + BLANKS
    return [("edges.txt", 0.06, "# from to", [edges], odd)]


def best_sellers(size):
    columns = [
        pool(days(366), end="\t"),
        pool((time[:5] for time in clock()), end="\t"),
        pool(names(100), 0.5, "\t"),
        pool(names(1500), 0.8, "\t"),
        pool((f"{cents / 100:.2f}" for cents in amounts(8, 1)), end="\t"),
        pool(["Visa", "Cash", "Amex", "MasterCard"], 1, "\n"),
    ]
    return [("purchases.tsv", 1, "", columns, numbers("2024-01-01\t09:00\t%s\tToys\t%s\tCash", "Reno", "Z"))]


anagrams, word_positions = prose, tfidf


def ab_arms(size):
    users = [f"user-{n:08x}" for n in rng.sample(range(2**32), 60000)]
    columns = [pool(users, 0.3, ","), pool(["view", "click", "buy"], 1, ","), pool(amounts(5, 1), end="\n")]
    return [("events.csv", 1, "", columns, ["用户,buy,5", f"user-1,refund,{HUGE}", *BLANKS])]


def latencies(size):
    times = [tenths / 10 for tenths in amounts(6, 1)]
    columns = [pool(words(300), 0.7, "\t"), pool(clock(), end="\t"), pool(times, end="\n")]
    return [("calls.tsv", 1, "", columns, numbers("%s\t12:00:00\t%s", "odd", "z"))]
