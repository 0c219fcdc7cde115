"""A command's declaration agrees with the function behind it."""

import inspect
import pickle

import pytest

import evsr
from evsr.cli import evsr as group
from evsr.cli import options
from evsr.cli.command import Writer
from evsr.jobs.reading import Reading

WRITERS = {name: command for name, command in group.commands.items() if isinstance(command, Writer)}


@pytest.mark.parametrize("name", WRITERS)
def test_each_option_is_a_keyword_of_the_function_which_a_worker_can_receive(name):
    command = WRITERS[name]
    keywords = inspect.signature(command.function()).parameters
    assert {option.name for option in command.own} - set(command.output.side_files) <= set(keywords)
    assert pickle.loads(pickle.dumps(command.function())) is command.function()


def test_the_reading_options_are_the_keywords_of_read():
    _, *keywords = inspect.signature(evsr.read).parameters
    assert (
        {option.name for option in [*options.READING, options.LAG]} | {"extent"}
        == set(keywords)
        == set(Reading.__annotations__)
    )
