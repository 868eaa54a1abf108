FROM python:3.15 AS build
RUN pip install --no-cache-dir uv==0.14.1
ENV UV_PROJECT_ENVIRONMENT=/opt/stream-nb UV_COMPILE_BYTECODE=1 UV_PYTHON_DOWNLOADS=never UV_NO_CACHE=1
WORKDIR /src

# Dependencies come first, so that a change to the code keeps their layer.
COPY pyproject.toml uv.lock ./
RUN uv sync --locked --no-dev --all-extras --no-install-project
COPY README.md ./
COPY stream_nb stream_nb
RUN uv sync --locked --no-dev --all-extras --no-editable

FROM python:3.15-slim
RUN useradd --uid 10001 --create-home stream-nb
COPY --from=build /opt/stream-nb /opt/stream-nb
# numba would cache compiled code beside the sources, where this user cannot write.
ENV PATH=/opt/stream-nb/bin:$PATH NUMBA_CACHE_DIR=/home/stream-nb/.cache/numba PYTHONUNBUFFERED=1
USER 10001
WORKDIR /home/stream-nb
CMD ["stream-nb", "--help"]
