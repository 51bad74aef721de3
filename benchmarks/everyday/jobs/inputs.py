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


def browser_traffic(size):
    webkit = "AppleWebKit/537.36 (KHTML, like Gecko) Chrome/126.0.0.0 Safari/537.36"
    agents = [
        f"Mozilla/5.0 (Windows NT 10.0; Win64; x64) {webkit}",
        "Mozilla/5.0 (iPhone; CPU iPhone OS 17_5 like Mac OS X) Version/17.5 Mobile/15E148 Safari/604.1",
        f"Mozilla/5.0 (Windows NT 10.0; Win64; x64) {webkit} Edg/126.0.0.0",
        "Mozilla/5.0 (X11; Linux x86_64; rv:127.0) Gecko/20100101 Firefox/127.0",
        "Mozilla/5.0 (compatible; ExampleBot/2.1)",
        "curl/8.5.0",
    ]
    sections, vocab = pool(words(40), 1), pool(words(8000), 0.7)
    urls = ["/", "/static/app.js", "/static/site.css", "/favicon.ico"] + [
        f"/{section}/{word}" + rng.choice(["", "", ".html", f"?page={rng.randint(1, 40)}&sort=new"])
        for section, word in zip(sections, vocab)
    ]
    columns = [
        pool((f"10.{n >> 8}.{n & 255}.{n % 251}" for n in range(30000)), 0.5, " - - ["),
        pool(f"{d:02}/Jun/2024:" for d in range(1, 31)),
        pool(clock(), end=' +0000] "'),
        pool(["GET", "POST", "HEAD"], 3, " "),
        pool(urls, 0.8, ' HTTP/1.1" '),
        pool([200, 304, 404, 302, 500], 2.5, " "),
        pool(amounts(8, 1) + ["-"] * 400, end=' "'),
        pool(["-", "https://example.com/", "https://search.example.org/?q=shoes"], 1, '" "'),
        pool(agents, 1, '"\n'),
    ]
    row = '10.0.0.1 - - [01/Jun/2024:10:00:00 +0000] "GET %s HTTP/1.1" 200 %s "-" "-"'
    odd = [row % (url, 5) for url in ["/商品/1", "//[broken", "http://example.com/a/b#c", "/A.PNG", "*"]]
    odd += [row % ("/odd", n) for n in [*NUMBERS, HUGE]] + [row[:50], *BLANKS]
    return [("access.log", 1, "", columns, odd)]


def top_artists(size):
    artists = [f"{a} {b}" for a, b in zip(names(9000), names(9000))] + ["Björk Ása", "林夕阳"]
    columns = [
        pool(range(1700000000, 1702000000, 37), end="\t"),
        pool((f"u{n}" for n in range(100000)), 0.5, "\t"),
        pool(["US", "GB", "DE", "BR", "MX", "JP", "IN", "FR", "SE", "us", "AU", "CA", "NG", "KR"], 1, "\t"),
        pool(artists, 0.9, "\t"),
        pool(names(20000), 0.5, "\t"),
        pool(amounts(11.3, 1), end="\n"),
    ]
    odd = numbers("1\tu1\t%s\tOdd One\tIntro\t%s", "US", "Z") + [
        "1\tu2\tß\t\u3000乐队 \t歌\t45000\r",
        "1\tu3",
    ]
    return [("plays.tsv", 1, "timestamp\tuser\tcountry\tartist\ttrack\tms_played", columns, odd)]


def moving_average(size):
    symbols = sorted({name[:5].upper() for name in names(2000)})[: max(10, size // 200000)]
    dates = days(size // 30 // len(symbols) + CHUNK)
    prices = pool((f"{rng.gauss(80, 6):.2f}" for _ in range(8000)), end=",")
    columns = [
        lambda row: [
            f"{symbols[n % len(symbols)]},{dates[n // len(symbols)]}," for n in range(row, row + CHUNK)
        ],
        *[prices] * 4,
        pool(amounts(12, 1), end="\n"),
    ]
    odd = numbers("%s,2024-02-01,1,1,1,%s,100", symbols[0], symbols[1][:-1]) + ["ACME,2024-02-01"]
    return [("quotes.csv", 0.5, "symbol,date,open,high,low,close,volume", columns, odd)]


def retention(size):
    users = size // 400

    def logins(row):  # A user joins on a day that follows from the id, and comes back less and less.
        return [
            f"{'test_' if n % 97 == 0 else 'u'}{n}|{1704067200 + n % 180 * 86400 + int(rng.expovariate(5e-7))}|"
            for n in rng.choices(range(users), k=CHUNK)
        ]

    columns = [logins, pool(["android", "ios", "web"], 1, "|"), pool(["5.2.0", "5.1.3", "4.9.12"], 1, "\n")]
    odd = numbers("%s|%s|web|5.2.0", "u1", "z") + [
        "用户|1704067200\r",
        "|1704067200|ios",
        "u2|1704067200000|ios",
    ]
    return [("logins.txt", 0.7, "", columns, odd)]


def next_word(size):
    return [("book.txt", 0.3, "", _sentences(14), PROSE + BLANKS)]


def chinese_topics(size):
    characters = [chr(n) for n in rng.sample(range(0x4E00, 0x9FA6), 2500)]
    vocab = ["".join(rng.choices(characters, k=rng.choice((1, 2, 2, 2, 3, 4)))) for _ in range(15000)]
    word = pool(["的", "，", "了", "是", "在", "和", *vocab], 1)
    topics = [f"#{a}{b}#" for a, b in zip(vocab[:800], vocab[800:])]
    tails = ["。", "！", "\U0001f602", " @小明 ", " https://example.com/A6x9 ", *topics[:20]]
    columns = [
        serial(4900000000, "\t"),
        pool(days(30), end="\t"),
        pool(amounts(2, 1.5), end="\t"),
        pool(["", *topics], 0.9),
        *[word] * 20,
        pool(tails, 1.3, "\n"),
    ]
    odd = numbers("%s\t2024-01-01\t%s\t#天气#今天天气很好", "1", "9") + ["2\t2024-01-01\t3\t#没有结尾 ##"]
    odd += [f"3\t2024-01-01\t1\t#杂项#{line}" for line in PROSE]
    return [("weibo.tsv", 0.4, "", columns, odd)]


def blocked_networks(size):
    owners, starts = names(400), sorted(rng.sample(range(1 << 24, 224 << 24, 1 << 18), 5000))
    table = ["first,last,owner"] + [f"{n},{n + (1 << 18) - 1},{rng.choice(owners)} Net" for n in starts]
    addresses = [rng.choice(starts) + rng.randrange(300000) for _ in range(50000)]
    columns = [
        pool(days(7), end="T"),
        pool(clock(), end="Z "),
        pool(["fw1", "fw2", "fw3"], end=" action="),
        pool(["deny", "allow"], 0.5, " src="),
        pool((".".join(map(str, n.to_bytes(4))) for n in addresses), 0.6, " dport="),
        pool([22, 443, 80, 23, 3389, 445, 8080, 53, 25, 5432], 1, " proto="),
        pool(["tcp", "udp"], 2, " bytes="),
        pool(amounts(5, 1), end="\n"),
    ]
    odd = numbers("fw1 action=deny src=10.0.0.1 dport=22 note=%s bytes=%s", "a=b", "z") + [
        f"fw1 action=deny src={address} dport=22"
        for address in ["::1", "256.1.1.1", "010.1.1.1", "1.2.3", "0.0.0.0", "", "\u0664.1.1.1"]
    ]
    return [("_networks.csv", 0, "\n".join(table), [], []), ("firewall.log", 1, "", columns, odd)]


def clean_contacts(size):
    people = names(4000)
    pairs = [(rng.choice(people), rng.choice(people)) for _ in range(20000)]
    shapes = ["{} {}", "{} {}", '"{1}, {0}"', " {} {} "]
    full = [rng.choice(shapes).format(*pair) for pair in pairs]
    phones = ["({}) 555-{}", "{}-555-{}", "+1 {} 555 {}", "{}555{}", "555-{1}", ""]
    firms = [rng.choice(["{} Ltd", '"{}, Inc."', '"The ""{}"" Shop"']).format(name) for name in names(3000)]
    dates = days(366)
    columns = [
        pool(full + [name.upper() for name in full[:3000]] + [name.lower() for name in full[:3000]], end=","),
        lambda row: [f"{people[n % 999]}.{n}" for n in rng.choices(range(size // 300), k=CHUNK)],
        pool(["@example.com", "@Example.COM ", "@mail.example.org", " at example.com", "@example"], 2, ","),
        pool(
            (rng.choice(phones).format(rng.randint(201, 989), rng.randint(1000, 9999)) for _ in full), end=","
        ),
        pool(["", "N/A", *firms], 0.8, ","),
        pool(
            dates * 4
            + [f"{d[5:7]}/{d[8:]}/{d[:4]}" for d in dates]
            + [f"{d} {month} 2024" for d in range(1, 31) for month in ("Feb", "Mar", "Oct")]
            + ["unknown"] * 20,
            end="\n",
        ),
    ]
    odd = [
        '"ßmith, ǆo",jo@example.com,\u0664\u0662\u0664 555 0100,"研发, 北京",2024-1-5\r',
        '"never closed,al@example.com,,,2024-01-01',
        "Al,İ@example.com,,,2024-01-01",
        ",bo@example.com,,null,1/2/0024",
        "Too,many,cells,in,this,row",
    ]
    return [("contacts.csv", 0.6, "name,email,phone,company,updated", columns, odd + BLANKS)]


def taxi_grid(size):
    lats = pool([f"{rng.gauss(40.75, 0.05):.6f}" for _ in range(40000)] + ["0"] * 200, end=",")
    lons = pool([f"{rng.gauss(-73.97, 0.06):.6f}" for _ in range(40000)] + ["0"] * 200, end=",")
    columns = [
        pool((f"C{n}" for n in range(10000, 23000)), end=","),
        pool(days(31), end=" "),
        pool(clock(), end=","),
        *[lats, lons] * 2,
        pool((f"{cents / 100:.2f}" for cents in amounts(7.2, 0.6)), end="\n"),
    ]
    odd = numbers("%s,2024-01-01 10:00:00,40.75,-73.97,%s,-73.9,9.50", "C1", "Z") + [
        "C2,2024-01-01,40.7,-74,40.7,-74\r",
        "C3,2024-01-01, 4.07e1 ,-7_4,+41,-73.7,1",
        "C4,2024-01-01,40.7,-74",
    ]
    return [("rides.csv", 1, "cab,time,from_lat,from_lon,to_lat,to_lon,fare", columns, odd)]


def funnel(size):
    campaigns = [f', "utm": {{"source": "mail", "campaign": "{word}"}}' for word in words(60)]
    columns = [
        lambda row: [  # Times are all different, and not quite in order.
            f'{{"ts": {1717200000000 + (n ^ 21) * 40}, "user": {{"id": "u{user}", "plan": "'
            for n, user in enumerate(rng.choices(range(size // 1500), k=CHUNK), row)
        ],
        pool(["free", "plus"], 2, '"}, "event": {"name": "'),
        pool(["view_item", "search", "add_to_cart", "checkout", "purchase"], 0.9, '", "sku": '),
        pool(range(10000, 60000), 0.7, '}, "context": {"os": "'),
        pool(["android", "ios", "web"], 1, '"'),
        pool(["", ', "utm": null', *campaigns], 1, "}}\n"),
    ]
    row = '{"ts": %s, "user": %s, "event": {"name": "view_item"}, "context": {"utm": {"campaign": %s}}}'
    odd = [
        row % (1, '{"id": 7}', '"春节"'),
        row % (HUGE, '{"id": "u1"}', 2024),
        row % ('"noon"', '{"id": "u2"}', "null"),
        row % ("true", '{"id": "u3"}', "[1]"),
        row % (5, '"u4"', "null"),
        '{"ts": 1, "user": {"id',
        "[1, 2]",
    ]
    return [("events.jsonl", 1, "", columns, odd + BLANKS)]


def score_averages(size):
    given = "伟芳娜敏静丽强磊军洋勇艳杰涛明超秀霞平刚"
    columns = [
        pool((f"计科{n}班" for n in range(1, 21)), end=" "),
        pool("王李张刘陈杨黄赵吴周徐孙马朱胡", 0.6),
        pool([*given, *(a + b for a in given[:10] for b in given[10:])], 0.5, " "),
        pool(["语文", "数学", "英语", "物理", "化学", "数据结构"], end=" "),
        pool([min(100, n) for n in amounts(4.3, 0.2)] + ["缺考"] * 80, end="\n"),
    ]
    odd = numbers("计科1班 %s 数学 %s", "王伟", "转学生") + [
        "班级 姓名 课程 成绩",
        "计科2班 李娜\u3000英语 88",
    ]
    return [("scores.txt", 1, "", columns, odd)]


def grandparents(size):
    first = names(3000)

    def people(end):
        return lambda row: [
            f"{first[n % len(first)]}{n // len(first)}{end}" for n in rng.choices(range(size // 120), k=CHUNK)
        ]

    odd = ["child parent", "Tom\tLucy", "Lucy  Mary\r", "Mary Ann Lee", "小明 Lucy", "Tom Tom", *BLANKS]
    return [("family.txt", 0.3, "child parent", [people(" "), people("\n")], odd)]


def phone_flow(size):
    columns = [
        serial(1, "\t"),
        pool(rng.sample(range(13000000000, 18999999999), 40000), 0.5, "\t"),
        pool((f"192.168.{n // 250}.{n % 250}" for n in range(5000)), end="\t"),
        pool(["", *(f"www.{word}.com\t" for word in words(300))], 1),
        pool(amounts(7, 1.2), end="\t"),
        pool(amounts(8.5, 1.5), end="\t"),
        pool([200, 404, 500], 3, "\n"),
    ]
    odd = numbers("1\t%s\t192.168.0.1\t%s\t100\t200", "13736230513", "1390000000") + ["7\t13560436666"]
    return [("phone_data.txt", 1, "", columns, odd)]


def comment_lengths(size):
    word = pool(vocabulary(), 1, " ")
    phrase = pool("".join(rng.choices(word, k=rng.randint(1, 14))) for _ in range(8000))
    columns = [
        pool(['  <row Id="']),
        serial(1, '" PostId="'),
        pool(range(1, 90000), end='" Text="'),
        phrase,
        phrase,
        pool(["thanks!", "why?", "&quot;fixed&quot;", "café"], 1, '" CreationDate="'),
        pool(days(366), end="T"),
        pool(clock(), end="."),
        pool((f"{n:03}" for n in range(1000)), end='" UserId="'),
        pool(range(1, 50000), 0.7, '" />\n'),
    ]
    row = '  <row Id="1" Text="%s" CreationDate="%s" />'
    odd = [row % (text, "2024-03-01T02:00:00.5") for text in ["", "谢谢 \U0001f600", "a=b"]]
    odd += [
        row % ("x", "2024-02-30T10:00:00.000"),
        row % ("x", "2024-03-01"),
        "</comments>",
        '<row Text="cut',
    ]
    return [("comments.xml", 1, "<comments>", columns, odd + BLANKS)]


def bloom_filter(size):
    columns = [
        pool(["tt"]),
        serial(1000000, "\t"),
        pool((f"{min(10, max(1, rng.gauss(6.8, 1.4))):.1f}" for _ in range(8000)), end="\t"),
        pool(amounts(4, 1.5), end="\n"),
    ]
    odd = [
        "tt1\t\\N\t0",
        "tt2\tnan\t5",
        "tt3\t7\t12\r",
        "tt4\t 8.5 \t3",
        "电影5\t6.5\t9",
        "tt6\t7.1",
        *BLANKS,
    ]
    return [("ratings.tsv", 0.3, "tconst\taverageRating\tnumVotes", columns, odd)]


def ssh_failures(size):
    users = ["root", "admin", "ubuntu", "deploy", "git", *words(800)]
    kinds = ["Failed password for", "Failed password for invalid user", "Disconnected from user"]
    columns = [
        pool((f"Mar {d:2}" for d in range(1, 32)), end=" "),
        pool(clock(), end=" "),
        pool((f"web{n:02}" for n in range(20)), end=" sshd["),
        pool(range(1000, 60000), end="]: "),
        pool([*kinds, "Accepted publickey for", "Accepted password for"], 1.5, " "),
        pool(users, 1.1, " from "),
        pool((".".join(map(str, rng.sample(range(1, 255), 4))) for _ in range(20000)), 0.9, " port "),
        pool(range(1024, 65000), end=" ssh2\n"),
    ]
    row = "Mar  1 00:00:01 web01 sshd[7]: Failed password for %s from %s port 22 ssh2"
    odd = [row % pair for pair in [("管理员", "10.0.0.1"), ("invalid user ", "10.0.0.1"), ("root", "::1")]]
    odd += ["Mar  1 00:17:01 web01 CRON[9]: session opened for user root", "Mar  1 00:17:02 web01 ssh"]
    return [("auth.log", 1, "", columns, odd + BLANKS)]


def rfm_segments(size):
    goods = [f"{w.upper()} MUG" if i % 6 else f'"{w.upper()} TRAY, RED"' for i, w in enumerate(words(3000))]
    header = "invoice,customer,date,description,quantity,unit_price"
    columns = [
        pool([""] * 49 + ["C"]),
        serial(536000, ","),
        pool(["", *range(12000, 60000)], 0.8, ","),
        pool(days(366), end=","),
        pool(goods, 0.7, ","),
        pool([1, 2, 3, 6, 12, 24], 1, ","),
        pool((f"{cents / 100:.2f}" for cents in amounts(5.7, 0.8)), end="\n"),
    ]
    odd = numbers("1,%s,2024-05-01,MUG,2,%s", "12000", "9") + [header, "2,12001,01/05/2024,MUG,1,2.50", "3,7"]
    return [("invoices.csv", 1, header, columns, odd)]


def video_etl(size):
    ids = [rng.randbytes(6).hex()[:11] for _ in range(30000)]
    columns = [
        pool(ids, end="\t"),
        pool(words(9000), 0.6, "\t"),
        pool(range(300, 900), end="\t"),
        pool(["Music", "People & Blogs", "Comedy", "Film & Animation", "News & Politics", " UNA "], 1, "\t"),
        pool(amounts(5, 0.8), end="\t"),
        pool(amounts(8, 2), end="\t"),
        pool((n / 100 for n in range(100, 501)), end="\t"),
        pool(amounts(3, 1.5), end="\t"),
        pool(amounts(2, 1.5)),
        pool(("".join(f"\t{i}" for i in rng.sample(ids, rng.randint(0, 12))) for _ in range(8000)), end="\n"),
    ]
    odd = [
        "LKh7zAJ4nwo",
        "a\t小王\t1\t音乐 & 舞蹈\t1\t2\t3\t4\t5\tb\t\r",
        "a\tb\t1\tMusic",
        "\t" * 9,
        *BLANKS,
    ]
    return [("videos.txt", 1, "", columns, odd)]


def cold_chain(size):
    degrees = [rng.gauss(-18, 3) for _ in range(8000)]
    readings = [
        f'{c:.1f}, "unit": "C"' if i % 5 else f'{c * 1.8 + 32:.1f}, "unit": "F"'
        for i, c in enumerate(degrees)
    ]
    columns = [
        pool(['{"ts": ']),
        serial(1717200000, ', "device": "frz-'),
        pool(range(1000, 4000), 0.4, '", "temperature": {"value": '),
        pool(readings + ["null"] * 40, end='}, "battery": '),
        pool(range(5, 101), end=', "door_open": '),
        pool(["false", "true"], 3, "}\n"),
    ]
    row = '{"ts": 1717200100, "device": "frz-1000", "temperature": %s}'
    odd = [
        row % t for t in ['{"value": "-9.5"}', '{"value": 255, "unit": "K"}', "null", "-18", '{"value": 85}']
    ]
    return [("telemetry.jsonl", 1, "", columns, odd + ['{"ts": 17172', "[]", *BLANKS])]


def borrower_history(size):
    header = "loan_id,card,isbn,borrowed,branch"
    columns = [
        serial(1, ","),
        pool(["", *(f"{'LLLl'[n % 4]}{n // 2}" for n in range(200000, 260000))], 0.5, ","),
        pool(rng.sample(range(9780000000000, 9789999999999), 20000), 0.7, ","),
        pool((f"{int(d[5:7])}/{int(d[8:])}/{d[:4]}" for d in days(900)), end=" "),
        pool(clock(), end=","),
        pool(names(30), 1, "\n"),
    ]
    odd = [
        header,
        "1, l100000 ,9,1/2/24,Main\r",
        "2,L100001,9,2024-01-02,Main",
        "3,straße,9,1/2/2024,Süd",
        "4,L1",
    ]
    return [("loans.csv", 1, header, columns, odd + BLANKS)]


def house_bins(size):
    header = "区域,小区,房屋信息,总价"
    columns = [
        pool(["朝阳", "海淀", "丰台", "昌平", "西城", "通州", "大兴", "东城", "顺义", "房山"], 0.7, "-"),
        pool(["东关", "西街", "南苑", "北桥", "新城"], end=","),
        pool((a + b for a in ["阳光", "锦绣", "翠湖", "金色"] for b in ["花园", "家园", "小区"]), end=","),
        pool(["2室1厅", "3室1厅", "1室1厅", "3室2厅", "4室2厅", "车位"], 1.3, " | "),
        pool((f"{n / 100:.2f}" for n in amounts(9.1, 0.35)), end="平米 | "),
        pool(["南 北", "南", "东", "西南"], 1, " | "),
        pool(["精装", "简装", "毛坯"], 1, ","),
        pool([f"{n}万" for n in amounts(6.1, 0.5)] + ["面议"] * 80, end="\n"),
    ]
    odd = numbers("%s-东关,阳光花园,2室1厅 | 80平米,%s万", "朝阳", "远郊")
    odd += [header, "海淀,翠湖小区,1室 | 0平米,300万", "海淀,翠湖小区,暂无数据,300万\r"]
    return [("houses.csv", 1, header, columns, odd)]


def review_mood(size):
    moods = ["great", "Good,", "not", "love", "bad", "nice", "broken.", "never", "slow", "isn't", "AWFUL!"]
    vocab = vocabulary()
    word = pool(vocab[:8] + moods + vocab[8:], 1, " ")
    phrase = pool("".join(rng.choices(word, k=rng.randint(1, 16))) for _ in range(20000))
    kinds = ["Books", "Electronics", "Home & Kitchen", "Toys", "Garden", "Sports", "Beauty"]
    columns = [
        pool(
            (f'{{"asin": "B{n:09}", "category": "{kinds[n % 7]}"' for n in range(20000)), 0.8, ', "overall": '
        ),
        pool([5.0, 4.0, 1.0, 3.0, 2.0], 1, ', "verified": '),
        pool(["true", "false"], 2.5, ', "reviewText": "'),
        phrase,
        phrase,
        pool(["", "\\n\\nFive stars", "\\ud83d\\ude00"], 3, '"}\n'),
    ]
    row = '{"asin": "B000000001", "verified": true, "reviewText": %s}'
    odd = [row % text for text in ["null", '""', '"很好 GOOD"', '"isn\u2019t good"', '"cut off']]
    return [("reviews.jsonl", 1, "", columns, odd + BLANKS)]
