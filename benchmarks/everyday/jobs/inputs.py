"""A maker for each job here: see ../rows.py."""

from rows import (
    BLANKS,
    CHUNK,
    HUGE,
    NUMBERS,
    POISON,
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


anagrams = prose
