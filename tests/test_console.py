from harness.cli.console import say_table


def test_a_table_lines_up_wide_letters_and_keeps_users_text_as_text(capsys):
    say_table(["Name", "Cases"], [("[red]x[/] :cat:", 1200), ("损失", 3), ("\x1b[2J", 40)])

    assert capsys.readouterr().out.splitlines() == [
        "Name             Cases",
        "[red]x[/] :cat:  1,200",
        "损失                 3",
        "\\x1b[2J             40",
    ]


def test_a_long_cell_is_neither_wrapped_nor_cut(capsys, monkeypatch):
    for name, value in {"COLUMNS": "20", "TERM": "dumb", "FORCE_COLOR": "1"}.items():
        monkeypatch.setenv(name, value)

    say_table(["", "State"], [("a", "word " * 100 + "end")])

    assert capsys.readouterr().out.splitlines() == ["   State", "a  " + "word " * 100 + "end"]
