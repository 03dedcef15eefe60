"""A sweep whose trials always go the same way."""

from harness import until_exists


def start_small_sweep(queue):
    """Task 1. Trials 2 and 3 succeed, 4 is stopped, 5 fails, and 6 wins once `go` exists."""
    script = f"""
        [ {{x}} = 7 ] && exit 3
        jq report --step 1 loss={{x}}
        case {{x}} in 9) sleep 600;; 1) {until_exists("go")};; esac
        jq report --step 2 loss=0.{{x}}"""
    search = ("--goal=loss:min", "--sampler=grid", "--parallel=1", "--rungs=1")
    queue.jq("sweep", *search, "--space=x=choice(4,2,9,7,1)", "--", "sh", "-c", script)
    queue.worker()
