import secrets

import pytest

from core.matching import embeddings, model
from knowledge import index, meanings, tasks
from knowledge.models import Meaning, Passage
from tests.programs import TOOLS, missing

TEXTS = {
    "pets": "Her puppy was ill, so she took it to the vet.",
    "deploys": "Deployments to production are frozen on Fridays.",
    "error": "ERR_4471 means that the licence server is unreachable.",
    "chinese": "生产环境的数据库每天凌晨备份。",
}


@pytest.fixture
def shelf(transactional_db):
    name = secrets.token_hex(4)
    for key, text in TEXTS.items():
        index.put(name, key, [text])
    return name


@pytest.fixture
def with_model(monkeypatch):
    if not (TOOLS / "model" / model.TOKENIZER).exists():
        missing("The embedding model is not installed (make tools)")
    monkeypatch.setenv(model.VARIABLE, str(TOOLS / "model"))
    yield
    embeddings.shared().close()


def found(shelf, query):
    return [hit.key for hit in index.search([shelf], query, 5)]


def test_words_find_it_without_a_model_and_on_its_own_shelf_alone(shelf):
    index.put("other", "stray", ["A frozen Friday."])
    assert found(shelf, "When is the freeze? frozen friday") == ["deploys"]
    assert found(shelf, "err_4471") == ["error"]
    assert found(shelf, "数据库备份") == ["chinese"]
    assert found(shelf, '" OR * NEAR( \0') == found(shelf, "sick dog") == []
    index.put(shelf, "deploys", ["Nothing is left of it."])
    assert found(shelf, "frozen") == []


def test_a_rare_word_outranks_common_ones_however_old_its_passage(shelf, monkeypatch):
    monkeypatch.setattr(index, "COMMON", 20)
    index.add([Passage(shelf=shelf, key=str(n), text="The licence server.") for n in range(100)])
    assert found(shelf, "licence server unreachable")[0] == "error"


def test_meaning_finds_what_shares_no_word(shelf, with_model):
    assert found(shelf, "sick dog") == ["pets"]
    assert found(shelf, "数据库备份") == ["chinese"]
    assert found(shelf, "zorblatt") == []


def test_deleted_passages_crowd_out_no_other(shelf, with_model, monkeypatch):
    monkeypatch.setattr(index, "CANDIDATES", 2)
    index.add([Passage(shelf=shelf, key="gone", text=f"Sick dog {n}") for n in range(30)])
    tasks.embed()
    assert found(shelf, "sick dog")[0] == "gone"
    index.remove(shelf, "gone")
    assert found(shelf, "sick dog") == ["pets"]


def test_another_model_embeds_everything_anew(shelf, with_model):
    tasks.embed()
    Meaning.objects.update(model="earlier")
    meanings.discard_those_of_other_models()
    assert (found(shelf, "sick dog"), Meaning.objects.filter(model="earlier").count()) == (
        ["pets"],
        0,
    )
