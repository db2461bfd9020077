"""What planners call their columns. Within a role, earlier headings are the more specific."""

import re
from dataclasses import dataclass
from functools import partial

from fabdispatch.datasets.tables.durations import unit_in_heading, unit_named
from fabdispatch.datasets.tables.names import words
from fabdispatch.datasets.tables.roles import Role

_PER = re.compile(r"/|(?<![^\W_])(?i:per|pro|je|par|por|na|al)(?![^\W_])|(?<=[a-z])Per(?=[A-Z])")
_PIECES = "pc pcs pce piece pieces unit units ea each part item st stk stck stuck pz pza pieza"
_PIECES += " pezzo peca unidad unite ud szt sztuke stuk 個 件 шт"
_WHOLES = "lot batch order job op operation los auftrag lote lotto"
# Words beside a time's name that change nothing: "Planned time in hours" is a time.
_QUALIFIERS = "in en em est estimated expected planned plan std standard target prod production"


def _split_at_per(heading: str) -> tuple[str, list[str]]:
    before, *after = _PER.split(heading, maxsplit=1)
    return (before, words(after[0])) if after else (heading, [])


@dataclass(frozen=True)
class TimeRole(Role):
    """A role whose headings may also say a unit, and what the time is for: "Run min/pc"."""

    def rank(self, heading: str) -> int | None:
        before, _ = _split_at_per(heading)
        found = words(re.split(r"(?<=\w)\W*[(\[\uff08]", before)[0])
        rest = [word for word in found if not unit_named(word) and word not in _QUALIFIERS.split()]
        is_time = bool(rest) or any(map(unit_named, found))
        rank = super().rank(heading)
        return super().rank(" ".join(rest) or "time") if rank is None and is_time else rank


def _role(
    name: str, headings: str, *more: Role, required: bool = False, kind: type[Role] = Role
) -> Role:
    return kind(name, (*(h for role in more for h in role.headings), *headings.split()), required)


_time_role = partial(_role, kind=TimeRole)


def unit_of(heading: str) -> str:
    """The unit of time that a heading, or a cell of a unit column, names; or ""."""
    before, _ = _split_at_per(heading)
    return unit_in_heading(before) or unit_in_heading(heading.partition("/")[0])


def pieces_in(heading: str) -> int | None:
    """How many pieces a time is for, if its heading says: 1 in "min/pc", 100 in "h per 100".

    It is 0 for a whole operation, as in "min per lot".
    """
    _, after = _split_at_per(heading)
    if after and after[0].isdecimal():
        return int(after[0]) or None
    if after and after[0] in _WHOLES.split():
        return 0
    return 1 if after and after[0] in _PIECES.split() else None


def is_rate(heading: str) -> bool:
    """Whether a heading counts pieces in a time, as "pcs/h" does."""
    _, after = _split_at_per(heading)
    return bool(after and unit_named(after[0])) and not unit_of(heading)


JOB = _role(
    "job",
    "job work_order wo production_order prod_order manufacturing_order mo shop_order job_order "
    "fertigungsauftrag fa auftrag ordre_de_fabrication of n_of no_of orden_de_trabajo "
    "orden_de_fabricacion ot trabajo commessa lavoro zlecenie werkorder ジョブ 製造指図 工单 "
    "作业 製造オーダー заказ lot los lote lotto order ordre orden ordem ordine commande pedido "
    "routing route part item product article sku artikel teil produkt piece produit pieza "
    "producto articolo prodotto peca produto wyrob 製品 品番 工件 产品 деталь batch charge",
    required=True,
)
# The first name one machine. The others may name a group of them, or something that it uses.
MACHINE = _role(
    "machine",
    "machine mach mc maschine maquina macchina maszyna maskin stroj 機械 机器 設備 设备 станок",
)
MACHINE_GROUP = _role(
    "machine",
    "work_center work_centre work_ctr wc workstation station arbeitsplatz poste poste_de_charge "
    "poste_de_travail centro_de_trabajo centro_di_lavoro centro_de_trabalho stanowisko werkplek "
    "resource_group resource_grp machine_group",
)
RESOURCE = _role("resource", "ressource recurso risorsa anlage equipment eqp")
ANY_MACHINE = _role("machine", "resource tool", MACHINE, MACHINE_GROUP, RESOURCE, required=True)
STEP = _role(
    "step",
    "step sequence seq op_seq opr_seq "
    "oper_seq operation_seq operation_sequence op_sequence op_order "
    "operation_order step_order routing_step route_step process_step job_step task_order position "
    "pos schritt arbeitsschritt reihenfolge folge etape paso secuencia sequencia sequenza krok "
    "kolejnosc stap volgorde 順序 顺序 工順 工程順 шаг",
)
# These may hold a step's number or its name, so their cells decide.
OPERATION = _role(
    "operation",
    "operation op oper opn task activity process stage phase vorgang arbeitsgang avo ag tache "
    "operacion operacao operazione fase tarea operacja bewerking 工程 工序 операция "
    "операции opr",
)
DESCRIPTION = _role(
    "description",
    "description desc operation_description op_description op_desc bezeichnung beschreibung "
    "descripcion descrizione descricao designation opis",
)
ORDER = _role("order", "ordre orden ordem ordine")  # A customer's, or that of the steps.
TOTAL = _time_role(
    "total", "total total_time total_duration gesamtzeit gesamtdauer temps_total tiempo_total"
)
DURATION = _time_role(
    "duration",
    "time processing_time process_time proc_time operation_time op_time run_time run dur "
    "machine_time machining_time processing cycle_time cycle task_time operation_duration "
    "op_duration task_duration dauer zeit bearbeitungszeit bearbeitungsdauer laufzeit vorgabezeit "
    "duree temps temps_operatoire duracion tiempo tiempo_de_proceso duracao tempo durata czas "
    "czas_trwania duur tijd tid 時間 加工時間 所要時間 时间 加工时间 工时 время длительность",
    TOTAL,
)
PIECE_TIME = _time_role(
    "piece_time",
    "unit_time unit_run_time unit_processing_time time_each run_each run_time_each stuckzeit "
    "stueckzeit te einzelzeit temps_unitaire tiempo_unitario tempo_unitario czas_jednostkowy tj",
)
ANY_TIME = _time_role("duration", "", DURATION, PIECE_TIME, required=True)
SETUP = _time_role(
    "setup",
    "setup_time setup_duration changeover changeover_time rustzeit ruestzeit rusten tr reglage "
    "temps_de_reglage preparation temps_de_preparation preparacion tiempo_de_preparacion "
    "attrezzaggio tempo_de_setup tempo_di_setup przezbrojenie tpz omsteltijd 段取 段取時間 "
    "段取り時間 准备时间 наладка set_hours est_set_hours",
)
QUANTITY = _role(
    "quantity",
    "qty order_qty order_quantity lot_qty job_qty batch_qty lot_size batch_size pieces pcs units "
    "amount count parts menge stuckzahl stueckzahl losgrosse losgroesse anzahl quantite qte "
    "cantidad quantidade qtd quantita qta ilosc aantal 数量 количество run_qty prod_qty "
    "planned_qty input_quantity operation_quantity op_qty vorgangsmenge auftragsmenge",
)
# How many pieces a run time is for, as in SAP's routings.
BASE_QUANTITY = _role("base_quantity", "base_qty basismenge quantite_de_base cantidad_base")
UNIT = _role(
    "unit",
    "units uom time_unit duration_unit einheit zeiteinheit unite unidad unidade unita jednostka "
    "単位 单位",
)
REQUIRED = JOB, ANY_MACHINE, ANY_TIME
ROLES = JOB, STEP, ANY_MACHINE, SETUP, PIECE_TIME, DURATION, QUANTITY, BASE_QUANTITY, UNIT
