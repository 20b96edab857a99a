"""The command line, on files as people save them."""

import csv
import gzip
import io
import json
import os
import shlex
import signal
import subprocess
import sys

import openpyxl
import polars as pl
import pytest

import polars_regmetrics as rm
from polars_regmetrics.cli import main, terminal
from tests.support import assert_same, clean, close_to

PLAIN = "region,y,pred\nNA,1.5,2\n007,1200.25,1100\n7,3,\nNA,4,4.5\nSão,-2,0.25\n"
COLUMNS = ["--actual", "y", "--predicted", "pred"]
SCORES = [*COLUMNS, "--by", "region", "--metrics", "mae"]
RIGHT = [["007", 1, 0, 100.25], ["7", 0, 1, None], ["NA", 2, 0, 0.5], ["São", 1, 0, 2.25]]
COMMAND = [sys.executable, "-m", "polars_regmetrics"]


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(sys.path))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run(capsys):
    def run(*arguments, status=0):
        assert main(list(arguments)) == status, capsys.readouterr()
        out, err = capsys.readouterr()
        if status == 2:
            assert (out, err.count("\n")) == ("", 1)
        return err if status else out

    return run


@pytest.fixture
def rows(run):
    return lambda *arguments: [
        list(r.values()) for r in json.loads(run(*arguments, "--format", "json"))
    ]


def save(content, name="data.csv"):
    with open(name, "wb") as file:
        file.write(content if isinstance(content, bytes) else content.encode())
    return name


AS_SAVED = {
    "plain": PLAIN,
    "decimal commas": PLAIN.replace(",", ";").replace(".", ","),
    "thousands points": PLAIN.replace(",", ";")
    .replace(".", ",")
    .replace("1200", "1.200")
    .replace("1100", "1.100"),
    "thousands commas": PLAIN.replace("1200.25", '"1,200.25"').replace("1100", '"1,100"'),
    "thousands spaces": PLAIN.replace("1200", "1\u00a0200"),
    "semicolons": PLAIN.replace(",", ";"),
    "tabs": PLAIN.replace(",", "\t"),
    "bom and crlf": "\ufeff" + PLAIN.replace("\n", "\r\n"),
    "cr": PLAIN.replace("\n", "\r"),
    "title": 'My "y, pred" by region; 2026\n\n,,\n' + PLAIN,
    "sep line": "sep=|\n" + PLAIN.replace(",", "|"),
    "blank rows": PLAIN.replace("\n7", "\n\n,,\n  \n7") + "\n\n",
    "note below": PLAIN + "\nSource: our own\n",
    "names": PLAIN.replace("region,y,pred", " Region , Y,PRED "),
    "spaces": PLAIN.replace(",", ", ").replace("São", '"São"'),
    "spaces before quotes": PLAIN.replace(",2\n", ', "2"\n'),
    "NA": PLAIN.replace("3,\n", "3,NA\n"),
    "#N/A": PLAIN.replace("3,\n", "3,#N/A\n"),
    "trailing separator": PLAIN.replace("\n", ",\n").replace("pred,", "pred"),
    "stray quote": PLAIN.replace("\n", ",x\n").replace("2,x", '2,5" pipe'),
    "two-line cell": PLAIN.replace("\n", ',"a\nb"\n'),
    "minus sign": PLAIN.replace("-", "−"),
}


@pytest.mark.parametrize("form", AS_SAVED)
def test_every_form_gives_the_clean_files_result(rows, form):
    assert rows("evaluate", save(AS_SAVED[form]), *SCORES) == RIGHT


def test_every_format_gives_the_same_result(rows):
    frame = pl.read_csv(PLAIN.encode())
    frame.write_parquet("a.parquet")
    frame.write_ipc("a.arrow")
    frame.write_ipc_stream("a.arrows")
    frame.write_ndjson("a.jsonl")
    frame.write_json("a.json")
    save(gzip.compress(PLAIN.encode()), "a.csv.gz")
    book = openpyxl.Workbook()
    book.active.append(["A cover sheet"])
    sheet = book.create_sheet("scores")
    for row in (["A title"], [], frame.columns, *frame.rows()):
        sheet.append(row)
    book.save("a.xlsx")
    for name in os.listdir():
        assert rows("evaluate", name, *SCORES) == RIGHT, name
    assert rows("evaluate", "a.*", *SCORES)[2] == ["NA", 14, 0, 0.5]


@pytest.mark.parametrize(
    ("first", "last", "mean"),
    [
        ("1,2", "1.5,2", 1.5),
        ("1;2", "1,5;2", 1.5),
        ("1;2", "1.5;2", 1.5),
        ("1,2", "1.5,#N/A\n1,2", 1),
    ],
)
def test_a_first_decimal_after_many_whole_numbers(rows, first, last, mean):
    header = f"y{first[1]}pred\n"
    table = rows(
        "evaluate",
        save(header + f"{first}\n" * 100_000 + last),
        *COLUMNS,
        "--metrics",
        "actual_mean",
    )
    assert table[0][2] == close_to((100_000 + mean) / 100_001, rel=1e-13)


def test_a_row_with_only_unused_cells_is_missing_not_blank(rows):
    assert rows("evaluate", save("id,y,pred\n1,1,2\n2,,\n,,\n3,1,2\n"), *COLUMNS)[0][:2] == [2, 1]


def test_python_json_with_nan(rows):
    lines = '{"k": 7, "y": 1, "pred": NaN}\n{"k": "007", "y": 0.12345678912345678, "pred": 0}\n'
    table = rows("evaluate", save(lines, "a.jsonl"), *COLUMNS, "--by", "k", "--metrics", "mae")
    assert table == [["007", 1, 0, 0.12345678912345678], ["7", 1, 0, "NaN"]]


@pytest.mark.parametrize(
    ("content", "message", "flags", "mae"),
    [
        (
            'y,pred\n"1,234",0\n',
            "row 2 of data.csv has '1,234'.*--decimal",
            ["--decimal", "."],
            1234,
        ),
        ("y;pred\n1,234;0\n", "'1,234'.*--decimal", ["--decimal", ","], 1.234),
        ("y;pred\n1.234;0\n", "'1.234'.*--decimal", ["--decimal", ","], 1234),
        ("é,y,pred\né,1,0\n".encode("cp1252"), "--encoding", ["--encoding", "cp1252"], 1),
        ("y,pred\n1,0\n".encode("utf-16"), "--encoding", ["--encoding", "utf-16"], 1),
        (
            b"k,y,pred\n" + b"a,1,0\n" * 9000 + b"\xe9,1,0\n",
            "--encoding",
            ["--encoding", "latin-1"],
            1,
        ),
        ("k,y,pred\na,1,0\nb,3,0\nTotal,4,0\n", "row 4.*--footer 1", ["--footer", "1"], 2),
    ],
)
def test_an_unclear_file_names_the_flag_that_settles_it(run, rows, content, message, flags, mae):
    assert (
        pl.Series([run("evaluate", save(content), *COLUMNS, status=2)]).str.contains(message).item()
    )
    assert rows("evaluate", "data.csv", *COLUMNS, *flags)[0][2] == mae


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            "Title\ny,pred\n1,2\n\n3,12 kg\n",
            "row 5 of data.csv has '12 kg' in column 'pred', which is not a number",
        ),
        ("y,pred\n" + "1,2\n" * 5000 + "#DIV/0!,1\n", "row 5,002 of data.csv has '#DIV/0!'"),
        ("y;pred\n1.5;2\n1.25;2\n1,5;2\n", "not a number with the decimal mark '.'"),
        ("y,pred,k\n1,2,a\n1,234,5,b\n", "row 3 of data.csv has more than 3 cells"),
        ("y,pred,k\n1,2,a\n1,234,567,5,b\n", "row 3 of data.csv has more than 3 cells"),
        ('y,pred,k\n1,2,"a\n1,2,b\n', "unbalanced quotes"),
        ("y,pred,y\n1,2,3\n", "2 columns named 'y'"),
        ("y,perd\n1,2\n", "no column 'pred'; did you mean 'perd'?"),
        ("y,pred\n\x1b[2J,1\n", r"\x1b[2J"),
        ("", "data.csv is empty"),
        (b"PAR1 torn", "cannot read data.csv"),
        ('{"y": 1, "pred": 2}\n{"y": 1,}\n', "line 2 of data.csv is not JSON"),
    ],
)
def test_bad_input_is_one_line_that_names_the_cause(run, content, message):
    assert message in run("evaluate", save(content), *COLUMNS, status=2)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--metrics", "rsme"], "did you mean 'rmse'"),
        (["--metrics", "within"], "within:tolerance=VALUE"),
        (["--metrics", "pinball:quantile=2"], "quantile must be"),
        (["--percent"], "--percent applies to"),
        (["--output", "out.doc"], "extension of --output"),
        (["--output", "data.csv"], "is an input"),
        (["--plot", "no/chart.png"], "folder that exists"),
        (["--weight", "region"], "'São'"),
    ],
)
def test_bad_flags(run, flags, message):
    assert message in run("evaluate", save(PLAIN), *COLUMNS, *flags, status=2)
    assert os.listdir() == ["data.csv"]


def test_a_headerless_summary_is_turned_on_its_side(run):
    save("a,2.5,3\nb,0,-0.5\nc,2,2\nd,8,7\n")
    out = run(
        "evaluate",
        "data.csv",
        "--no-header",
        "--actual",
        "2",
        "--predicted",
        "1",
        "--summary",
        "--percent",
    )
    figures = dict(line.split() for line in out.splitlines())
    assert list(figures) == ["count", "n_missing", *rm.SUMMARY[1:]]
    assert (figures["count"], figures["r2"], figures["mape"]) == ("4", "0.948608", "32.7381")


def test_each_command_gives_the_librarys_table(run):
    frame = clean().with_columns(pl.col("h", "day").cast(pl.String))
    frame.write_csv("a.csv")
    metrics = {
        "aic": "aic",
        "pinball": rm.pinball.with_options(quantile=0.9),
        "skill": rm.skill.with_options(baseline="chance"),
    }
    calls = {
        "evaluate --actual y --predicted pred other --by g h --weight w --totals"
        " --ci 0.9 --cluster day --n-features 1 2"
        " --metrics aic pinball:quantile=0.9 skill:baseline=chance": rm.evaluate(
            frame,
            "y",
            ["pred", "other"],
            by=["g", "h"],
            weight="w",
            totals=True,
            ci=0.9,
            cluster="day",
            n_features={"pred": 1, "other": 2},
            metrics=metrics,
        ),
        "compare --actual y --predicted pred --baseline other --by g --margin 0.1": rm.compare(
            frame, "y", "pred", baseline="other", by="g", margin=0.1
        ),
        "cutpoints --actual event --predicted chance --best youden": rm.cutpoints(
            frame, "event", "chance", best="youden"
        ),
        "stepwise --actual y --categorical h day --keep g"
        " --criterion bic --table path": rm.stepwise(frame, "y", keep="g", criterion="bic").path,
    }
    for call, right in calls.items():
        command, *flags = call.split()
        run(command, "a.csv", *flags, "--output", "out.parquet", "--plot", "out.svg")
        assert_same(pl.read_parquet("out.parquet"), right, rel=1e-8)
    assert "coefficients\nterm " in run(
        "stepwise", "a.csv", "--actual", "y", "--features", "pred", "g"
    )
    assert len(run("metrics", "--format", "csv").splitlines()) == 1 + rm.catalogue().height


def test_hive_folders_and_numbered_keys(rows):
    clean().write_parquet("hive", partition_by="day")
    clean().write_csv("a.csv")
    for source, kind in (("hive", int), ("a.csv", str)):
        table = rows("evaluate", source, *COLUMNS, "--by", "day", "--totals")
        assert [row[0] for row in table] == [*map(kind, range(20)), None]


def test_the_demo_tells_its_story(run):
    out = run("demo")
    assert "r2 is 0.98, yet for AS, F9, HA, VX it is negative" in out
    assert "It is worse than linear where" in out
    assert len(out.splitlines()) < 24


def test_text_stays_text(run):
    keys = ["=1+1", "@cmd", "-5", "a|b", "<b>*x*", "bell\x07\x9b", "two\nlines"]
    pl.DataFrame({"=k": keys, "y": 0.0, "pred": 1 / 3}).write_parquet("a.parquet")
    arguments = ["evaluate", "a.parquet", *COLUMNS, "--by", "=k", "--format"]
    cells = list(csv.reader(io.StringIO(run(*arguments, "csv"))))
    assert [row[0] for row in cells[:5]] == ["'=k", "-5", "<b>*x*", "'=1+1", "'@cmd"]
    assert float(cells[1][3]) == 1 / 3
    markdown = run(*arguments, "markdown")
    assert r"| a\|b |" in markdown
    assert r"| \<b\>\*x\* |" in markdown
    assert len(markdown.splitlines()) == 2 + len(keys)
    assert run(*arguments, "table").replace("\n", "").isprintable()
    records = json.loads(run(*arguments, "json"), parse_constant=pytest.fail)
    assert [record["=k"] for record in records] == sorted(keys)
    assert records[0]["wape"] == "Infinity"


def test_a_failed_write_leaves_the_old_file(run, monkeypatch):
    def fail(self, path):
        save("half", path)
        raise OSError("disk full")

    monkeypatch.setattr(pl.DataFrame, "write_parquet", fail)
    run("demo", "--output", save("old", "out.parquet"), status=2)
    assert os.listdir() == ["out.parquet"]
    assert os.path.getsize("out.parquet") == 3


WIDE_MARGINS = ["--margin", "9", "--segment-margin", "9", "--total-margin", "9"]
IN_B = pl.col("g") == "b"
FIRST_OF_B = IN_B & IN_B.is_first_distinct()


@pytest.mark.parametrize(
    ("new", "flags", "reason"),
    [
        (pl.col("pred"), [], None),
        (pl.col("other"), [], None),
        (pl.col("other") + 5 * IN_B, [], "new in g=b: rmse is"),
        (pl.col("other") + 5 * IN_B, [*WIDE_MARGINS, "--limit", "inf"], None),
        (pl.col("other") + 5 * IN_B, WIDE_MARGINS, "over the limit of 5%"),
        (pl.col("pred"), ["--min-events", "5000"], "too few events"),
        (pl.when(FIRST_OF_B).then(float("nan")).otherwise("pred"), [], "the model predicts NaN"),
        (
            pl.when(FIRST_OF_B).then(float("inf")).otherwise("pred"),
            ["--metrics", "within:tolerance=1"],
            "g=b: 1 of its predictions is NaN or inf",
        ),
        (pl.when(~FIRST_OF_B).then("pred"), [], "g=b: it has no prediction for 1 row"),
        (pl.col("pred"), ["--cluster", "g"], None),
    ],
)
def test_the_gate(run, new, flags, reason):
    clean().with_columns(new=new).write_parquet("a.parquet")
    arguments = [
        "compare",
        "a.parquet",
        "--actual",
        "y",
        "--predicted",
        "new",
        "--baseline",
        "other",
        "--by",
        "g",
        *flags,
    ]
    run(*arguments[:10])
    complaints = run(*arguments, "--fail-if-worse", status=1 if reason else 0)
    assert reason is None or (reason in complaints and "g=a" not in complaints)


def test_the_gate_does_not_pass_an_empty_file(run):
    arguments = [*COLUMNS, "--baseline", "old", "--by", "g", "--fail-if-worse"]
    assert "no rows" in run("compare", save("g,y,pred,old\n"), *arguments, status=1)


def test_bounds_fail_with_and_without_a_baseline(run):
    clean().write_parquet("a.parquet")
    arguments = ["a.parquet", "--actual", "y", "--predicted", "pred", "--require"]
    for command, more in (
        ("evaluate", []),
        ("compare", ["--baseline", "other", "--fail-if-worse"]),
    ):
        run(command, *arguments, "wape=0.5", "bias=-1..1", "within:tolerance=9=0.9", *more)
        assert "must be at least 0.99" in run(command, *arguments, "r2=0.99", *more, status=1)
        assert "like wape=0.1" in run(command, *arguments, "wape<0.1", *more, status=2)
    assert "at least 1" in run("compare", *arguments, "r2=1", "--baseline", "other", status=1)


@pytest.mark.parametrize("flag", ["--time", "--cluster"])
@pytest.mark.parametrize("form", ["%F", "%d/%m/%Y", "%m/%d/%y", "%d %b %Y", "%FT00:00:00"])
def test_dates_in_a_text_file_are_time(run, flag, form):
    frame = clean().with_columns(date=(pl.col("day") * 9 + 19_000).cast(pl.Date))
    frame.with_columns(pl.col("date").dt.to_string(form)).write_csv("a.csv")
    arguments = [*COLUMNS, "--baseline", "other", flag, "date", "--format", "json"]
    found = [row["p_value"] for row in json.loads(run("compare", "a.csv", *arguments))]
    right = rm.compare(frame, "y", "pred", baseline="other", time="date")["p_value"]
    assert found == pytest.approx(right.to_list())


def test_only_a_failed_gate_exits_with_1(run, monkeypatch):
    def crash(*_, **__):
        raise RecursionError("too deep")

    monkeypatch.setattr("polars_regmetrics.cli.running.reading_options", crash)
    assert "RecursionError: too deep" in run("evaluate", save(PLAIN), *COLUMNS, status=2)


def test_standard_input():
    parquet = io.BytesIO()
    pl.read_csv(PLAIN.encode()).write_parquet(parquet)
    for content in (PLAIN.encode(), parquet.getvalue()):
        done = subprocess.run(
            [*COMMAND, "evaluate", "-", *SCORES, "--format", "json"],
            input=content,
            capture_output=True,
            check=True,
        )
        assert [list(record.values()) for record in json.loads(done.stdout)] == RIGHT


def test_a_closed_pipe_ends_quietly():
    with subprocess.Popen(
        [*COMMAND, "demo"], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


@pytest.mark.skipif(os.name != "posix", reason="needs a terminal and signals")
def test_a_terminal_sees_progress_and_ctrl_c_ends_quietly():
    screen, tty = os.openpty()

    def hear_interrupts():  # a background job inherits them as ignored
        signal.signal(signal.SIGINT, signal.default_int_handler)

    with subprocess.Popen(
        [*COMMAND, "evaluate", "-", *COLUMNS],
        stdin=subprocess.PIPE,
        stderr=tty,
        preexec_fn=hear_interrupts,
    ) as process:
        assert b"Working..." in os.read(screen, 100)
        process.send_signal(signal.SIGINT)
        assert process.wait(timeout=60) == 130
    assert b"Traceback" not in os.read(screen, 10_000)
    os.close(screen)
    os.close(tty)


def test_control_characters_are_spelt_out():
    assert terminal.harmless("a\x1b\u202eé\n") == r"a\x1b\u202eé\n"


@pytest.mark.parametrize(
    "command",
    [
        *("evaluate", "compare", "leaderboard", "stepwise", "cutpoints", "metrics", "demo"),
        *(
            "accumulate",
            "finalize",
            "trailing",
            "drift",
            "explain-change",
            "report",
            "weak-segments",
            "calibration",
        ),
    ],
)
def test_help_has_an_example(command, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    assert f"example:\n  regmetrics {command} " in capsys.readouterr().out


def test_a_point_after_many_decimal_commas_is_not_misread(rows):
    content = "y;pred\n" + "0,5;NA\n" * 5000 + "1.234;0\n"
    assert rows("evaluate", save(content), *COLUMNS)[0][:3] == [1, 5000, 1234]


def test_a_headerless_file_may_have_a_title_and_begin_with_a_hash(rows):
    save("Prices in May\n\n#1,2,3\n#2,2,5\n")
    flags = ["--no-header", "--actual", "1", "--predicted", "2"]
    assert rows("evaluate", "data.csv", *flags)[0][:3] == [2, 0, 2]


def test_stepwise_also_starts_again_after_a_surprise(rows):
    lines = [f"{i % 7},{i % 5}\n" for i in range(3000)]
    plain = rows("stepwise", save("".join(["y,x\n", *lines, "1,1\n"])), "--actual", "y")
    assert rows("stepwise", save("".join(["y,x\n", *lines, "\n1,1\n"])), "--actual", "y") == plain


def test_a_damaged_file_among_several_is_named(run):
    clean().write_parquet("a.parquet")
    with open("a.parquet", "rb") as file:
        content = file.read()
    save(content[:4] + bytes(9000) + content[9004:], "b.parquet")
    assert "cannot read b.parquet" in run("evaluate", "*.parquet", *COLUMNS, status=2)


def test_output_keeps_a_files_permissions(run):
    os.chmod(save("old", "out.csv"), 0o640)
    run("metrics", "--output", "out.csv")
    assert os.stat("out.csv").st_mode & 0o777 == 0o640


@pytest.mark.skipif(os.name != "posix", reason="needs a named pipe")
def test_output_into_a_pipe(run):
    os.mkfifo("pipe")
    reader = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
    run("evaluate", save(PLAIN), *SCORES, "--output", "pipe", "--format", "json")
    assert [list(row.values()) for row in json.loads(os.read(reader, 10_000))] == RIGHT
    os.close(reader)


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_sigterm_leaves_no_draft(monkeypatch):
    def terminated(self, path):
        save("half", path)
        signal.raise_signal(signal.SIGTERM)

    monkeypatch.setattr(pl.DataFrame, "write_parquet", terminated)
    with pytest.raises(SystemExit, match="143"):
        main(["metrics", "--output", "out.parquet"])
    assert os.listdir() == []


def test_dates_that_could_be_either_way_round_name_the_flag(run, rows):
    arguments = ["evaluate", save("d,y,pred\n01/02/2024,1,2\n02/01/2024,1,4\n"), *COLUMNS]
    assert "--date-format" in run(*arguments, "--time", "d", "--ci", "0.9", status=2)
    assert rows(*arguments, "--by", "d", "--date-format", "%d/%m/%Y")[0][:4] == [
        "2024-01-02",
        1,
        0,
        3,
    ]
    assert rows(*arguments, "--by", "d")[0][0] == "01/02/2024"


@pytest.mark.parametrize("name", ["a.csv", "a.parquet", "a.jsonl"])
def test_a_command_says_when_it_takes_dated_rows_as_independent(name, capsys):
    frame = clean().with_columns(when=pl.col("day").cast(pl.Int32).cast(pl.Date))
    {"a.csv": frame.write_csv, "a.parquet": frame.write_parquet, "a.jsonl": frame.write_ndjson}[
        name
    ](name)

    def notes(*words):
        assert main([words[0], name, *COLUMNS, *words[1:]]) == 0
        return capsys.readouterr().err

    note = (
        "regmetrics: note: the rows were taken as independent; if they are not, add --time when\n"
    )
    assert notes("compare", "--baseline=other") == notes("evaluate", "--ci=0.9") == note
    assert notes("compare", "--baseline=other", "--time=when") == notes("evaluate") == ""


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
@pytest.mark.parametrize("broken", ["stdout", "stderr", "--output"])
def test_a_failed_write_is_never_a_failed_gate(broken):
    words = ["evaluate", save(PLAIN), *COLUMNS, "--require", "mae=0"]
    with open("/dev/full", "w") as full:
        streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        if broken == "--output":
            words += ["--output", "/dev/full"]
        else:
            streams[broken] = full
        assert subprocess.run([*COMMAND, *words], **streams).returncode == 2


@pytest.mark.skipif(sys.platform != "linux", reason="needs ulimit")
@pytest.mark.parametrize("target", ["> out", "--output out.csv", "--output out.xlsx"])
def test_nor_is_a_short_write(target):
    save("g,y,pred\n" + "".join(f"{i},1,{i % 7}\n" for i in range(500)))
    words = shlex.join([*COMMAND, "evaluate", "data.csv", *COLUMNS, "--by=g"])
    script = f"ulimit -f 4; PYTHONUNBUFFERED=1 {words} {target}"
    done = subprocess.run(["bash", "-c", script], capture_output=True, text=True)
    assert (done.returncode, "too large" in done.stderr) == (2, True)
    assert not [name for name in os.listdir() if "out." in name]


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/stdout")
def test_output_to_a_descriptor_keeps_what_its_file_holds():
    with open(save("yesterday\n", "log"), "a") as log:
        words = ["evaluate", save(PLAIN), *COLUMNS, "--format=csv", "--output=/dev/stdout"]
        subprocess.run([*COMMAND, *words], stdout=log, check=True)
    with open("log") as log:
        assert log.read().startswith("yesterday\ncount,")
