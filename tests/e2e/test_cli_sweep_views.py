"""How a sweep and its trials read in a terminal."""

import re

from small_sweep import start_small_sweep
from terminal import FullScreen, Terminal, on_terminal, without_colour


def test_wait_show_list_top_and_table_give_the_leaders_and_the_progress(queue):
    start_small_sweep(queue)
    standing = r"4/5 trials, best loss=0\.2 \(task 3\)"

    with Terminal(queue, "jq", "wait", 1) as waiting:
        waiting.await_text(r"\[########--\] 80%  " + standing)
        with FullScreen(queue, "jq", "top", width=200) as top:
            top.await_screen(r"sweep loss:min of sh .*80%.*" + standing, "stopped: its loss")
        listed = queue.jq("list").stdout
        assert re.search(r"sweep loss:min of sh -c .*" + standing, listed)
        assert re.search(r"^ 4  skipped .* stopped: its loss of 9 at step 1", listed, re.MULTILINE)
        counts = "4 of 5 ended (2 succeeded, 1 stopped early, 1 failed), 1 under way"
        assert counts in queue.jq("show", 1).stdout
        (queue.folder / "go").touch()
        last_words = without_colour(waiting.finish())

    leaders = "  TASK  loss  x\n     6   0.1  1\n     3   0.2  2\n     2   0.4  4\n"
    assert last_words.endswith(leaders)
    assert waiting.process.returncode == 0
    scripted = queue.jq("wait", 1)
    assert (scripted.stdout, scripted.stderr) == ("", "")
    assert queue.jq("show", 1).stdout.endswith("Leaders\n" + leaders)
    stopped = queue.jq("show", 4).stdout
    assert "stopped early  its loss of 9" in stopped
    assert "error" not in stopped
    table = without_colour(on_terminal(queue, "table"))
    assert "leaving out 1 sweep" in table
    assert "id  state      x  loss\n" in table
    assert queue.json("table")[0]["goal"] == "loss:min"
