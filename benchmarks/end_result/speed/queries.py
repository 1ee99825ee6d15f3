"""Makes up SQL statements of the kinds that applications and migrations have."""

import random

TABLES = ("users", "orders", "order_items", "public.events", '"Audit Log"', "`products`", "invoices", "sessions")
COLUMNS = ("id", "user_id", "name", "created_at", "price", "status", "total", "email", "größe", '"Key"', "quantity")
VALUES = ("42", "3.14", "-7", "1e6", "'open'", "'it''s'", "NULL", ":name", "%s", "?", "$1", "DATE '2024-01-31'", "0xFF")
TYPES = ("integer", "varchar(255) NOT NULL", "numeric(10, 2) DEFAULT 0", "timestamp with time zone", "text[]")


def _expression(dice, depth):
    column = dice.choice(("", "", "a.", "b.")) + dice.choice(COLUMNS)
    if depth == 0 or dice.random() < 0.5:
        return dice.choice((column, column, dice.choice(VALUES)))
    left, right = _expression(dice, depth - 1), _expression(dice, depth - 1)
    forms = (
        f"{left} {dice.choice(('+', '-', '*', '/', '||'))} {right}",
        f"{dice.choice(('coalesce', 'MAX', 'round', 'nullif'))}({left}, {right})",
        f"CASE WHEN {_condition(dice, depth - 1)} THEN {left} ELSE {right} END",
        f"sum({left}) OVER (PARTITION BY {column} ORDER BY id DESC)",
        f"{column}::text",
        f"{column}[1]",
    )
    return dice.choice(forms)


def _condition(dice, depth):
    left = _expression(dice, depth)
    forms = [
        f"{left} {dice.choice(('=', '<>', '>=', '<', 'LIKE', 'NOT ILIKE'))} {_expression(dice, depth)}",
        f"{left} IN ({', '.join(dice.choices(VALUES, k=dice.randint(1, 5)))})",
        f"{left} BETWEEN 1 AND {dice.randint(2, 999)}",
        f"{left} IS NOT NULL",
    ]
    if depth:
        forms.append(f"({_condition(dice, depth - 1)} {dice.choice(('AND', 'or'))} {_condition(dice, depth - 1)})")
        forms.append(f"EXISTS ({_select(dice, depth - 1)})")
    return dice.choice(forms)


def _select(dice, depth):
    columns = [_expression(dice, depth) + dice.choice(("", "", f" AS c{n}")) for n in range(dice.randint(1, 5))]
    optional = (
        f"{dice.choice(('JOIN', 'LEFT OUTER JOIN', 'inner join'))} {dice.choice(TABLES)} b ON a.id = b.user_id",
        dice.choice(("-- only recent rows\n", "/* see the ticket */", "/*+ INDEX(a) */")),
        f"WHERE {_condition(dice, depth)}",
        f"GROUP BY {dice.choice(COLUMNS)} HAVING count(*) > 1",
        f"order by {dice.choice(COLUMNS)} DESC NULLS LAST LIMIT {dice.randint(1, 100)}",
    )
    clauses = [clause for clause in optional if dice.random() < 0.5]
    head = f"{dice.choice(('SELECT', 'select', 'SELECT DISTINCT'))} {', '.join(columns)}"
    return dice.choice((" ", "\n", "\n  ")).join([head, f"FROM {dice.choice(TABLES)} a", *clauses])


def _statement(dice):
    table, columns = dice.choice(TABLES), dice.sample(COLUMNS, 4)
    rows = ", ".join(f"({', '.join(dice.choices(VALUES, k=4))})" for _ in range(dice.randint(1, 4)))
    forms = (
        *(_select(dice, 2) for _ in range(3)),
        f"WITH recent AS ({_select(dice, 1)}) {_select(dice, 1)} UNION ALL {_select(dice, 0)}",
        f"INSERT INTO {table} ({', '.join(columns)}) VALUES {rows}",
        f"UPDATE {table} SET {columns[0]} = {_expression(dice, 2)} WHERE {_condition(dice, 1)}",
        f"CREATE TABLE IF NOT EXISTS {table} ({', '.join(f'{name} {dice.choice(TYPES)}' for name in columns)})",
        f"CREATE PROCEDURE p() BEGIN IF {_condition(dice, 0)} THEN x := 1; END IF; DELETE FROM {table}; END",
    )
    return dice.choice(forms) + ";"


def statements(seed, count):
    dice = random.Random(seed)
    return [_statement(dice) for _ in range(count)]


def damaged(seed, count):
    """Return statements that are cut short, lack a piece or have a stray one, as a user's half-written SQL does."""
    dice = random.Random(seed)
    strays = (
        "",
        "",
        "'",
        '"',
        "(",
        ")",
        "\r\n",
        "\t",
        "$$",
        "/*",
        "--",
        "# ",
        ";",
        "@v",
        "\\",
        "é",
        "\u017f",
        " END ",
        ".",
    )
    texts = []
    for statement in statements(seed, count):
        start = dice.randrange(len(statement))
        rest = statement[start + dice.choice((0, 1, 5, 1000)) :]
        texts.append((statement[:start] + dice.choice(strays) + rest)[:300])
    return texts
