from hypothesis import given
from hypothesis import strategies as st

from actors import BadInput
from scenarios.goram.queries import read_questions

starts = st.sampled_from(["", "edge ", "count,", "cycle\t", "range 1 ", '"degree";'])


@given(starts, st.text('ab1 ,;"\t\n\r\0#-.', max_size=12) | st.text(max_size=12))
def test_any_line_gives_a_query_or_an_error_that_names_it(start, rest):
    try:
        questions = read_questions([start + rest])
    except BadInput as error:
        assert str(error).startswith("queries, item 1: ")
    else:
        assert all(question.ids and all(question.ids) for question in questions)
