"""Trains an embedding on a stream of sparse 64-bit ids, and gives each id a row when it first appears."""

import lanework as lw
import torch

STEPS, BATCH, USERS = 60, 4096, 20_000


def main() -> None:
    torch.manual_seed(0)
    table = lw.Factorizer()
    users = torch.randint(-(2**62), 2**62, (USERS,), device=table.device)
    ratings = torch.randn(USERS, device=table.device)
    model = torch.nn.Embedding(USERS, 1, sparse=True, device=table.device)
    optimizer = torch.optim.SparseAdam(model.parameters(), lr=0.3)

    expected: dict[int, int] = {}
    losses = []
    for _ in range(STEPS):
        # Some users come far more often than others.
        drawn = (torch.rand(BATCH, device=table.device) ** 3 * USERS).long()
        ids = users[drawn]
        rows = table.factorize(ids)
        loss = torch.nn.functional.mse_loss(model(rows)[:, 0], ratings[drawn])
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        optimizer.step()
        losses.append(loss.item())

        assert rows.tolist() == [expected.setdefault(user, len(expected)) for user in ids.tolist()]

    assert losses[-1] < losses[0] / 3
    print(f"Each of {len(table)} ids has its own row, on {table.device}.")
    print(f"The loss fell from {losses[0]:.2f} to {losses[-1]:.2f}.")


if __name__ == "__main__":
    main()
