"""Playing runs in processes that are no forks of the caller, and checking what they read."""

import pickle
import sys
import uuid
from collections.abc import Generator, Iterable
from concurrent import futures
from dataclasses import replace

from fbgym.execution import spawned
from fbgym.execution.bundle import Bundle, pack
from fbgym.execution.inputs import ABSENT, Inputs, Present, source_digest
from fbgym.execution.packages import find_source, is_library_file
from fbgym.execution.runner import Plan, Reply, Request


class SpawnedWorkers:
    """Fresh interpreters on this machine. A run that read a module or an environment variable that
    was not sent is played again with it, and one that read other files than the caller's fails."""

    def __init__(self, plan: Plan, n_workers: int) -> None:
        self._plan, self._session = replace(plan, records_inputs=True), uuid.uuid4().hex
        self._modules: set[str] = set()
        self._variables: set[str] = set()
        self._bundle = pack(self._plan, (), ())
        self._threads = futures.ThreadPoolExecutor(n_workers)
        self._present = Present()

    def replies(self, requests: Iterable[Request]) -> Generator[tuple[Request, Reply]]:
        """Each request with its reply, as it ends."""
        sent = {self._submit(request): (request, self._bundle) for request in requests}
        while sent:
            done, _ = futures.wait(sent, timeout=2, return_when=futures.FIRST_COMPLETED)
            if not done:
                self._while_waiting()
            for future in done:
                request, bundle = sent.pop(future)
                reply = self._reply_in(future, request)
                if reply.inputs and self._lacked_something(bundle, reply.inputs):
                    unstarted = [sent.pop(each)[0] for each in list(sent) if each.cancel()]
                    sent |= {
                        self._submit(each): (each, self._bundle) for each in (request, *unstarted)
                    }
                else:
                    yield request, self._checked(request, bundle, reply)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        spawned.stop(self._session)

    def _submit(self, request: Request) -> futures.Future[bytes | str]:
        return self._threads.submit(spawned.reply_to, self._session, self._bundle, request)

    def _while_waiting(self) -> None:
        pass

    def _reply_in(self, future: futures.Future[bytes | str], request: Request) -> Reply:
        answer = repr(error) if (error := future.exception()) else future.result()
        if isinstance(answer, str):
            return Reply(self._plan.orders[request.position].job.failure(answer))
        reply: Reply = pickle.loads(answer)
        return reply

    def _lacked_something(self, bundle: Bundle, inputs: Inputs) -> bool:
        """Whether the run should have been sent more. If so, the current bundle has it."""
        read = inputs.found.get("variable", {}).items()
        variables = {
            name for name, digest in read if digest != self._present.digest("variable", name)
        }
        modules = {
            name for name, digest in inputs.found["module"].items() if _must_send(name, digest)
        }
        variables, modules = variables - set(bundle.variables), modules - bundle.modules
        if not (variables <= self._variables and modules <= self._modules):
            self._variables |= variables
            self._modules |= modules
            self._bundle = pack(self._plan, self._modules, self._variables)
        return bool(variables or modules)

    def _checked(self, request: Request, bundle: Bundle, reply: Reply) -> Reply:
        if reply.inputs is None:
            return reply
        modules, libraries = reply.inputs.found["module"], reply.inputs.found["library"]
        modules |= {name: bundle.source_digests[name] for name in {*modules} & {*bundle.sources}}
        for kind, name, theirs in list(reply.inputs):
            ours = (
                theirs
                if kind in ("module", "presence", "variable")
                else self._present.digest(kind, name)
            )
            if kind == "library" and ours == ABSENT:
                del libraries[name]
            elif ours != theirs:
                job = self._plan.orders[request.position].job
                cause = f"the worker's {kind} {name} differs from the one here"
                if kind == "library" or ABSENT in (ours, theirs):
                    cause += f" ({theirs} there, {ours} here)"
                return Reply(job.failure(f"{cause}. Make them alike"))
        return reply


def _must_send(module: str, digest: str) -> bool:
    """One that is loaded here may have been changed, and any other may differ from the worker's."""
    path = find_source(module)
    if path is None or is_library_file(str(path)):
        return False
    return module in sys.modules or digest != source_digest(module)
