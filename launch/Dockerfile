# From the repository's root: docker build -f launch/Dockerfile -t axis-jax .
# CUDA, cuDNN and NCCL come as wheels, so the host needs only NVIDIA's driver and container toolkit.
FROM node:26-slim AS pages
COPY axis_jax/web /web
RUN apt-get update && apt-get install --yes --no-install-recommends python3 && python3 /web/build_pages.py

FROM python:3.14-slim

# NCCL loads these to use InfiniBand or RoCE.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libibverbs1 ibverbs-providers \
    && rm -rf /var/lib/apt/lists/*

COPY pyproject.toml setup.py README.md LICENSE /src/
COPY axis_jax /src/axis_jax
COPY --from=pages /web/static /src/axis_jax/web/static
RUN pip install --no-cache-dir "/src[cuda,wandb]"

ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility PYTHONUNBUFFERED=1
ENTRYPOINT ["axis"]
