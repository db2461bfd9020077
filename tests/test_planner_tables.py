import csv
import gzip
import json

import numpy as np
import openpyxl
import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import fabdispatch
from fabdispatch.cli import commands
from fabdispatch.datasets.jobshop.sources import load_instance, load_instances, load_suite
from fabdispatch.datasets.tables.names import Question
from fabdispatch.errors import InputError

# Rows are written with " / " between them, and routes as "job: machine time, machine time".
ROUTES = "A: Saw 5, Mill 3 / B: Mill 4, Saw 2"
BODY = "A,20,Mill,3 / B,10,Mill,4 / A,10,Saw,5 / B,20,Saw,2"
IN_ORDER = "A,Saw,5 / A,Mill,3 / B,Mill,4 / B,Saw,2"


@pytest.fixture
def saved(tmp_path):
    def save(rows, name="plan.csv"):
        (tmp_path / name).write_text(rows.replace(" / ", "\n") + "\n", encoding="utf-8")
        return tmp_path / name

    return save


def beside(heading, *cells, table=f"Job,Step,Machine,Time / {BODY}"):
    rows = zip(table.split(" / "), (heading, *cells), strict=True)
    return " / ".join(f"{row},{cell}" for row, cell in rows)


def unordered(heading, *cells):
    return beside(heading, *cells, table=f"Job,Machine,Time / {IN_ORDER}")


def routes(shop):
    steps = (
        ", ".join(f"{shop.machine_names[m]} {shop.in_unit(time):g}" for m, time in job)
        for job in shop.jobs
    )
    return " / ".join(map(": ".join, zip(shop.job_names, steps, strict=True)))


@pytest.mark.parametrize(
    ("header", "unit"),
    [
        ("Job,Op Seq,Work Center,Run Time", ""),
        ("Routing_ID,Operation,Machine,Processing Time", ""),
        ("WO #,Oper No.,WorkCtr,Std Hours", "h"),
        ("orderId,stepNumber,resourceName,durationMinutes", "min"),
        ("Part,Order,Station,Minutes", "min"),
        ("Auftragsnummer,Vorgang,Arbeitsplatz,Dauer [Std]", "h"),
        ("N° OF,Phase,Poste de charge,Durée (min)", "min"),
        ("Pedido,Operación,Máquina,Tiempo en horas", "h"),
        ("Commessa,Fase,Macchina,Durata (ore)", "h"),
        ("Zlecenie,Kolejność,Maszyna,Czas [min]", "min"),
        ("ジョブ,工程,機械,加工時間(分)", "min"),
        ("JobNum,OprSeq,ResourceGrpID,EstProdHours", "h"),
        ("Manufacturing Order,Sequence,Work Center,Expected Duration", ""),
        ("製造オーダー,工程順,設備,加工時間(分)", "min"),
        ('Заказ,№ операции,Станок,"Время, мин"', "min"),
        ("Заказ,Операция,Станок,Время (ч)", "h"),
    ],
)
def test_headings_in_many_spellings(saved, header, unit):
    shop = load_instance(saved(f"{header} / {BODY}"))

    assert (routes(shop), shop.unit) == (ROUTES, unit)


@pytest.mark.parametrize(
    "table",
    [
        beside("Customer", "Acme", "Bolt", "Acme", "Bolt"),
        beside("Cost (EUR)", 12.5, 3, 8, 1),
        beside("Part", "P1", "P1", "P1", "P1"),
        beside("Delivery address", "Rome", "Oslo", "Rome", "Oslo"),
        beside("Item", "x", "y", "z", "w"),
        beside("Work centre", "Hall", "Hall", "Hall", "Hall"),
        beside("Tool", "T1", "T2", "T3", "T4"),
        beside("Operator", "Ann", "Ann", "Bo", "Bo"),
        beside("Operation", 7, 7, 9, 9),
        beside("Release", 0, 0, 0, ""),
        beside("Release date", *["2024-03-01"] * 4),
        beside("Due", 14, 99, 14, 99),  # All the work takes 14.
        beside("Predecessor", 10, "", "", 10),
        beside("Qty", 1, 1, 1, 1),
        beside("UoM", "EA", "EA", "pcs", "EA"),
        beside("", 0, 1, 2, 3),
        beside("Created on", *["2024-03-01", "2024-03-09"] * 2),
        beside("Status", "Open", "Planned", "Planned", "Open"),
        beside("Bemerkung", "eilig", "", "", "eilig"),
        beside("Asiakas", "Acme", "Acme", "Acme", "Acme"),
        beside("Kuvaus", "face", "slot", "cut bar", "part off"),
        beside("Halli", "North", "North", "South", "South"),
        "Job,Machine,Time / A,Saw,5 / ditto,Mill,3 / B,\u3003,4 / Ditto,Saw,2",
        unordered("Operation", "Cut", "Finish", "Finish", "Cut"),
        unordered("Description", "Shaft", "Shaft", "Gear", "Gear"),
        unordered("Folio", 1, 2, 1, 2),
        f"Job,Op,Machine,Time / -,-,-,[min] / {BODY.replace('0,', '0.0,')}",
        f"Job,Step,Machine,Time / {BODY} / Total,,,14",
        "Job,Machine,Time / A,Saw,5 / ,Mill,3 / B,Mill,4 / ,Saw,2",
        "Part,Batch,Machine,Time / A,50,Saw,5 / A,50,Mill,3 / B,50,Mill,4 / B,50,Saw,2",
        "Job,Step,Machine,Time / A,A-10,Mill,3 / A,A-9,Saw,5 / B,B-1,Mill,4 / B,B-2,Saw,2",
        "|Job|Machine|Time| / |---|---|---| / |A|Saw|5| / |A|Mill|3| / |B|Mill|4| / |B|Saw|2|",
    ],
)
def test_an_ordinary_table_needs_no_question(saved, table):
    assert routes(load_instance(saved(table))) == ROUTES


def test_an_order_of_several_parts_is_several_jobs(saved):
    table = "Order,Part,Step,Machine,Time / 7,a,1,M,1 / 7,a,2,N,2 / 7,b,1,M,3 / 8,a,1,M,4"

    assert routes(load_instance(saved(table))) == "7 a: M 1, N 2 / 7 b: M 3 / 8 a: M 4"


@pytest.mark.parametrize(
    ("table", "times", "unit"),
    [
        ("Hours / 1.5 / 0.25", [1.5, 0.25], "h"),
        ('Zeit / "1,5" / 2', [1.5, 2], ""),
        ("Duration,Unit / 2,h / 30,min", [120, 30], "min"),
        ("Duration,Mått / 2,hours / 1,day", [2, 24], "h"),
        ("Duration / 1h 30min / 2 h", [90, 120], "min"),
        ("Duration / 1:20 / 0:10:00", [4 / 3, 1 / 6], "h"),
        ("Setup,Duration / 5,10 / ,7", [15, 7], ""),
        ("Setup (h),Run (min/pc),Qty / 0.5,2,10 / 1,3,", [50, 90], "min"),
        ("Rüstzeit,Stückzeit,Menge / 5,2,10 / 0,1.5,4", [25, 6], ""),
        ("Hours per 100 pcs,Lot size / 2,50 / 1,300", [1, 3], "h"),
        ("Duration / 1h30 / 2h", [90, 120], "min"),
        ("Rüstzeit,Zeit,Vorgangsmenge,Basismenge / 10,2.5,20,1 / 15,30,20,10", [60, 75], ""),
        ("Time per lot,Qty / 2,50 / 1,300", [2, 1], ""),
        ("Setup,Run time,Qty,Total time / 5,2,10,25 / 0,3,10,30", [25, 30], ""),
        ("Time per piece,Qty,Duration / 2,10,20 / 3,10,30", [20, 30], ""),
        ("Setup,Setup unit,Run,Run unit,Qty / 1,h,30,s/pc,4 / 2,min,1,min/pc,4", [3720, 360], "s"),
    ],
)
def test_times_are_honoured(saved, table, times, unit):
    starts = "Job,Machine", "A,M", "A,N"
    rows = map(",".join, zip(starts, table.split(" / "), strict=True))

    shop = load_instance(saved(" / ".join(rows)))

    assert (shop.in_unit(shop.durations).tolist(), shop.unit) == (times, unit)


def test_endless_decimals_are_rounded_and_the_reading_says_so(saved):
    shop = load_instance(saved("Job,Machine,Time / A,M,3.14159265 / A,N,2.71828183"))

    assert shop.durations.tolist() == [3141593, 2718282]
    assert "rounded to ticks of 1/1000000" in str(shop.reading)


@pytest.mark.parametrize(
    ("table", "columns", "settled"),
    [
        (beside("Resource", "W1", "W2", "W2", "W1"), "machine=Machine", ROUTES),
        (beside("Tool", "Jig", "Jig", "Jig", "Jig"), "machine=Machine", ROUTES),
        (beside("Duration", 1, 1, 1, 1), "duration=Time", ROUTES),
        (beside("Seq", 1, 2, 2, 1), "step=Step", ROUTES),
        (beside("Qty", 2, 1, 2, 1), "piece_time=Time", "A: Saw 10, Mill 6 / B: Mill 4, Saw 2"),
        (beside("Qty", 2, 1, 2, 1), "duration=Time", ROUTES),
        (beside("Vapautus", 100, 0, 100, 0), "ignore=Vapautus", ROUTES),
        (beside("Datum", *["2024-03-01", "2024-03-09"] * 2), "ignore=Datum", ROUTES),
        (beside("Material date", *["3/14/2024", "3/19/2024"] * 2), "ignore=Material date", ROUTES),
        (beside("Line setup", 5, 5, 2, 7), "ignore=Line setup", ROUTES),
        (beside("No. of parts", 5, 2, 5, 2), "duration=Time", ROUTES),
        (beside("Varakone", "Saw", "", "", "Mill"), "ignore=Varakone", ROUTES),
        (beside("Ennen", "", "A", "", ""), "ignore=Ennen", ROUTES),
        (beside("Tekijä", "Ann", "Bo", "Bo", "Ann"), "ignore=Tekijä", ROUTES),
        (beside("Saapuu", "Mon", "Tuesday", "Mon", "Tuesday"), "ignore=Saapuu", ROUTES),
        (beside("Viikko", "KW12", "KW13", "KW12", "KW13"), "ignore=Viikko", ROUTES),
        (beside("Status", "Open", "Open", "Done", "Open"), "ignore=Status", ROUTES),
        (beside("Cancelled", "no", "yes", "no", "yes"), "ignore=Cancelled", ROUTES),
        (beside("Efficiency", "80%", "80%", "95%", "95%"), "ignore=Efficiency", ROUTES),
        (beside("Teardown (min)", 1, 2, 3, 4), "ignore=Teardown (min)", ROUTES),
        (beside("WO", *"wxyz", table=f"MO,Machine,Time / {IN_ORDER}"), "job=MO", ROUTES),
        (unordered("Lot", "x", "y", "x", "y"), "job=Job", ROUTES),
        (unordered("Vaihe", 2, 1, 1, 2), "step=Vaihe", "A: Mill 3, Saw 5 / B: Mill 4, Saw 2"),
        (unordered("No.", 4, 1, 2, 3), "ignore=No.", ROUTES),
        (unordered("Operation", 73, 12, 12, 73), "ignore=Operation", ROUTES),
        (unordered("Operation", "Cut", "Cut", "Mill", "Cut"), "step=none", ROUTES),
        ("Job,Machine,Time / A,Cut/Bend,5", "machine=Machine", "A: Cut/Bend 5"),
        ("Job,Machine,min/pc / A,Saw,5", "duration=min/pc", "A: Saw 5"),
        ("Job,Machine,min/pc,Qty,Base qty / A,Saw,2,6,3", "ignore=Base qty", "A: Saw 12"),
        ("Job,Machine,Setup,Run,Total / A,Saw,1,5,9", "ignore=Total", "A: Saw 6"),
        ("Job,Machine,Setup,Total / A,Saw,1,5", "ignore=Setup", "A: Saw 5"),
    ],
)
def test_a_doubt_is_asked_about_and_its_option_settles_it(saved, table, columns, settled):
    with pytest.raises(Question) as question:
        load_instance(saved(table))

    assert f"`columns='{columns}'`" in str(question.value)
    assert routes(load_instance(saved(table), columns=[columns])) == settled


def test_the_reading_lists_roles_and_what_was_passed_over(saved):
    path = saved("Part,Op,Machine,Time,Customer,Empty / a,10,M,1,x,")
    roles = {"job": "Customer", "machine": "Machine", "duration": "Time"}

    assert str(load_instance(path).reading).splitlines()[1:6] == [
        *("  job: Part", "  step: Op", "  machine: Machine", "  duration: Time"),
        "  passed over: Customer",
    ]
    assert load_instance(path, columns=["job=customer", "step=none"]).reading.columns == roles


def test_two_headings_for_one_role_ask(saved):
    path = saved("Part,Work order,Machine,Time / a,1,M,1 / b,1,M,1")

    with pytest.raises(Question, match="`columns='job=Work order'` or `columns='job=Part'`"):
        load_instance(path)
    assert load_instance(path, columns={"ignore": "Part"}).reading.columns["job"] == "Work order"


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("Part", "takes ROLE=HEADING"),
        ("jop=Part", "did you mean 'job'"),
        ("job=Prt", "did you mean 'Part'"),
        ("job=none", "no column is known to be the job"),
    ],
)
def test_a_wrong_correction_is_named(saved, given, message):
    with pytest.raises(InputError, match=message):
        load_instance(saved("Part,Machine,Time / a,M,1"), columns=[given])


def test_two_columns_of_bounds_ask_for_what_can_settle_them(saved, tmp_path):
    saved("1 1 / 0 5", "a.txt")
    saved("name,ub,best_known / a,5,6", "bounds.csv")

    with pytest.raises(Question, match=r"ub and best_known could each .* another heading"):
        load_suite(tmp_path)


def test_headings_in_an_unknown_language_are_given_their_roles(saved):
    path = saved(f"Viikko 12 / Työ,Vaihe,Kone,Kesto / {BODY}")
    roles = {"job": "Työ", "step": "Vaihe", "machine": "Kone", "duration": "Kesto"}

    with pytest.raises(Question, match="job or the machine or the duration, of Työ, Vaihe"):
        load_instance(path)
    assert routes(load_instance(path, columns=roles)) == ROUTES


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (beside("Release", 100, 0, 100, 0), "Release gives release dates"),
        (beside("Frühester Start", 9, 9, 9, 9), "release dates"),
        (beside("Due date", 8, 9, 8, 9), "Due date gives due dates"),
        (beside("Liefertermin", *["1.3.2024"] * 4), "due dates"),
        (beside("Alt. machine", "Mill2", "", "", ""), "alternative machines"),
        (beside("Predecessors", "B-10", "", "", ""), "predecessors"),
        (beside("Setup family", "red", "blue", "red", "blue"), "setups that depend"),
        (unordered("Sequence-dependent setup", 5, 4, 3, 1), "setups that depend"),
        (beside("Shift", "day", "night", "day", "day"), "a calendar"),
        (beside("Transport time", 1, 1, 1, 1), "waits between operations"),
        (beside("Capacity", 2, 2, 1, 1), "several operations at once"),
        (beside("Operator", "Ann", "Bo", "Bo", "Ann"), "a second resource"),
        *(
            (f'Job,Machine,Time / A,M1,1 / B,"{cell}",2', "line 3, .* lists alternative machines")
            for cell in ("M1;M2", "M2, M3", "Saw or Mill", "M1+Oven", "[2, 3]", "M2 M3", "any")
        ),
        ("Job,Step,Machine,Time / A,1,M,1 / A,1,N,2", "line 3, .* alternative machines"),
        ("Job,Machine,Time,Qty,Base qty / A,M,6,5,0", "Base qty: expected a quantity above 0"),
        ("Job,Machine,Run (pcs/h) / A,M,60", "this is a rate"),
        ("Job,Machine,Setup (min),Run / A,M,60,2", "column Run: this time has no unit"),
        ("Job,Machine,Time (h),Unit / A,M,60,min", "expected h, as Time"),
        ("Job,Machine,Time,Unit / A,M,1,shifts", "expected a unit"),
        ("Job,Step,Machine,Time / A,#REF!,M,1 / A,1,N,2", "line 2, column Step: expected a step"),
        ("Job,Machine,Time / A,M,1.234 / A,N,987", "thousands or decimals"),
        ("Job,Machine,Time / ,M,1", "column Job: this cell is empty"),
        ("Job,Machine,Time / A,M,-1", "line 2, column Time: expected a time from 0"),
        ("Job,Machine,Time / A,M,2e9", "expected at most"),
        ("Job,Machine,Time / A,M,1 / A,n/a,2", "expected a machine"),
        ("Job,Machine,min/pc,Qty / A,M,2,many", "column Qty: expected a quantity"),
        ("2 2 1.5 / 2 1 1 3 1 2 5 / 1 2 2 1 1 1", "a flexible job shop"),
        ("2 4 / 1 2 1 3 2 4 / 1 2 2 1 1 1", "a flexible job shop"),  # Its lines are pairs too.
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(saved, table, message):
    with pytest.raises(InputError, match=rf"plan\.csv.*{message}"):
        load_instance(saved(table))


HEADINGS = "Step Op Order Part Setup Qty Unit min/pc Total Resource Due Release Pred Crew x ()"
CELLS = ",0,1,2,10,1.5,1.234,-1,1e999,A,M,h,min/pc,2 h,1:30,n/a,Op1,1/2/24,Total,\u00b2,\u0663,."


@settings(
    max_examples=60,
    deadline=None,
    derandomize=True,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    st.lists(st.sampled_from(HEADINGS.split()), min_size=2, max_size=2, unique=True),
    st.lists(st.sampled_from(CELLS.split(",")), min_size=8, max_size=8),
)
def test_any_further_columns_are_accounted_for_or_stop_the_reading(saved, names, cells):
    table = beside(names[1], *cells[4:], table=unordered(names[0], *cells[:4]))
    try:
        reading = load_instance(saved(table)).reading
    except InputError as fault:
        assert "plan.csv" in str(fault)
        return
    for name, own in zip(names, (cells[:4], cells[4:]), strict=True):
        assert name in str(reading) or set(own) <= {"", "n/a", "."}


MATRICES = {"duration_matrix": [[3, 1.5]], "machines_matrix": [[0, 1]]}


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ({"release_dates_matrix": [[9, 0]]}, "release dates"),
        ({"deadlines_matrix": [[None, 5]]}, "due dates"),
        ({"metadata": {"setup_matrix": [[1]]}}, "setups that depend"),
        ({"ruestzeiten": [[1, 2]]}, "could be a constraint"),
    ],
)
def test_json_drops_no_constraint(saved, more, message):
    with pytest.raises(InputError, match=message):
        load_instance(saved(json.dumps(MATRICES | more)))


def test_json_may_hold_fractions_and_keys_that_say_nothing(saved):
    more = {"release_dates_matrix": [[0, 0]], "due_dates_matrix": [[None] * 2], "seed": 7}

    shop = load_instance(saved(json.dumps(MATRICES | more | {"unit": "h", "author": "Ann"})))

    assert (shop.in_unit(shop.durations).tolist(), shop.unit) == ([3, 1.5], "h")


def test_a_constraint_on_another_sheet_is_not_dropped(tmp_path):
    book = openpyxl.Workbook()
    for row in f"Job,Step,Machine,Time / {BODY}".split(" / "):
        book.active.append(row.split(","))
    book.create_sheet("Notes").append(["Made by Ann"])
    book.save(path := tmp_path / "plan.xlsx")
    assert routes(load_instance(path)) == ROUTES

    book.create_sheet("Orders").append(["Job", "Release"])
    book.save(path)
    with pytest.raises(InputError, match=r"Orders seems to give release dates.*`sheet='Sheet'`"):
        load_instance(path)
    assert routes(load_instance(path, sheet="Sheet")) == ROUTES


def test_a_set_of_arrays(tmp_path):
    np.save(path := tmp_path / "set.npy", [[[[3, 2], [4, 1]], [[1, 2], [2, 1]]]] * 2)
    first, second = load_instances(path)
    assert (first.jobs, second.name) == ([[(0, 3), (1, 2)], [(1, 4), (0, 1)]], "set-2")

    for array, message in (
        (np.array([{}]), "never loaded"),
        (np.ones((3, 3)), r"shape \(3, 3\)"),
        ([[[1, 2]], [[30, 20]]], "machines 1 to 2"),
    ):
        np.save(path, array)
        with pytest.raises(InputError, match=message):
            load_instances(path)


def test_a_jsplib_folder(saved, tmp_path):
    (tmp_path / "instances").mkdir()
    for name in "abc":
        saved("# instance x / 1 1 / 0 5", f"instances/{name}")
    index = [
        {"name": "a", "jobs": 1, "machines": 1, "optimum": 5, "path": "instances/a"},
        {"name": "b", "optimum": None, "bounds": {"upper": 6, "lower": 4}, "path": "instances/b"},
        {"name": "c", "optimum": None, "bounds": None, "path": "instances/c"},
    ]
    saved(json.dumps(index), "instances.json")

    bounds = [(shop.lower_bound, shop.best_known) for shop in load_suite(tmp_path)]

    assert bounds == [(5, 5), (4, 6), (None, None)]


def test_known_content_gets_its_bounds_however_it_is_written(tmp_path):
    jobs = list(enumerate(load_instance("ta01").jobs))[::-1]
    rows = [f"J{job},M{14 - machine},{time}" for job, route in jobs for machine, time in route]
    path = tmp_path / "mine.csv.gz"
    for change, best in (("", 1231), ("0", None)):
        path.write_bytes(gzip.compress(("\n".join(["job,machine,time", *rows]) + change).encode()))
        assert (load_instance(path).name, load_instance(path).best_known) == ("mine", best)


@pytest.mark.parametrize("policy", ["cpsat", "tabu", "mwr"])
def test_results_come_back_in_the_files_unit(saved, tmp_path, policy):
    # A takes 1.5 + 0.25 hours, and B has left the mill by then.
    path = saved("Job,Machine,Hours,Customer / A,Saw,1.5,x / A,Mill,0.25,x / B,Mill,0.75,y")

    schedules = fabdispatch.solve_many([path], policy, out=tmp_path / "out.csv", workers=1)

    (result,) = schedules.to_json()
    assert (result["makespan"], result["starts"][0], result["unit"]) == (1.75, [0, 1.5], "h")
    assert result["bound"] == (None if policy == "mwr" else 1.75)
    row = list(csv.DictReader((tmp_path / "out.csv").read_text().splitlines()))[1]
    assert (row["start"], row["end"]) == ("1.5", "1.75")
    assert "1.75 h" in str(schedules)
    assert "passed over: Customer" in str(schedules)


def test_the_chart_is_in_the_files_unit(saved, tmp_path):
    path = saved("Job,Machine,Hours / A,Saw,1.5 / A,Mill,0.25")

    fabdispatch.solve_many([path], "mwr", gantt=tmp_path / "plan.svg", workers=1)

    assert "makespan 1.75 h" in (tmp_path / "plan.svg").read_text()


@pytest.mark.parametrize(
    "command", ["solve --policy mwr", "evaluate --jobshop", "efficiency features"]
)
def test_commands_ask_with_their_flag_and_print_the_reading(saved, command):
    words = [*command.split(), str(saved(beside("Duration", 1, 1, 1, 1)))]

    asked = CliRunner().invoke(commands, words)
    answered = CliRunner().invoke(commands, [*words, "--column", "duration=Time"])

    assert (asked.exit_code, answered.exit_code) == (2, 0)
    assert "--column duration=Time" in asked.output
    assert "passed over: Duration" in answered.output


@pytest.mark.parametrize(
    ("file", "columns", "makespan"),
    [
        ("order-is-the-step.csv", (), 50),
        ("batch-is-a-size.csv", (), 40),
        ("op-seq.csv", (), 16),
        ("two-resource-columns.csv", ["machine=Work Center"], 20),
        ("routing-id.csv", (), 9),
        ("unit-column.csv", (), 150),
        ("decimal-hours.csv", (), 1.75),
        ("setup-and-quantity.csv", (), 1075),
        ("plan.xlsx", (), 9),
        ("set.npy", (), 9),
    ],
)
def test_reported_files(shared, file, columns, makespan):
    path = shared / "faults" / "shops" / file

    assert fabdispatch.solve(path, "cpsat", columns=columns).makespan == makespan
