"""The unattended loop of `upnotch run`, in which agents make changes and each change gets a verdict.

One such run of the command is a *night* (`night`). It has one or more *lanes* (`lane`), each with an agent. In a
*turn* (`proposer`) the agent reads a brief (`brief`) and edits a clone of its own (`workspace`). The edits go to the
merge queue (`merge_queue`), which all lanes share. It judges them, and keeps the winners on one branch.

Lanes are not threads. They are generators that the main thread resumes one after the other, as `steps` explains.
"""
