"""Implements the API's methods for files and user data."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import groupby
from operator import attrgetter
from typing import Any

from torc.compat import models
from torc.compat.connection import Connection, M, Paging, endpoint
from torc.compat.rows import row_model
from torc.model.records import Row
from torc.model.workflow import File, UserData
from torc.services.reruns.links import Links
from torc.services.views import row_record
from torc.services.workflows.tables import Rows
from torc.util.windowed import Windowed, by_value, of_numbers


class FileAndDataMethods(Connection):
    """Reads and changes files and user data."""

    @endpoint
    def create_file(self, file_model: models.FileModel) -> models.FileModel:
        return self.create_files(models.FilesModel(files=[file_model])).files[0]

    @endpoint
    def create_files(self, files_model: models.FilesModel) -> models.FilesModel:
        given = models.FilesModel.model_validate(files_model).files
        rows = self._add(self.client.files, File, given)
        return models.FilesModel(files=[row_model(models.FileModel, row) for row in rows])

    @endpoint
    def get_file(self, id: int) -> models.FileModel:
        return row_model(models.FileModel, self.client.files.get(id))

    @endpoint
    def list_files(
        self,
        workflow_id: int,
        produced_by_job_id: int | None = None,
        offset: int | None = None,
        limit: int | None = None,
        sort_by: str | None = None,
        reverse_sort: bool | None = None,
        name: str | None = None,
        path: str | None = None,
        is_output: bool | None = None,
    ) -> models.Page[models.FileModel]:
        def scan() -> Iterable[Row[File]]:
            if produced_by_job_id is None:
                rows = self.client.files.all(workflow_id)
            else:
                outputs = self._job_of(workflow_id, produced_by_job_id).details.output_files
                rows = self.client.files.at(workflow_id, outputs)
            if is_output is not None:
                written = self._links(workflow_id).files.writers
                rows = [row for row in rows if (row.position in written) == is_output]
            return (
                r for r in rows if name in (None, r.value.name) and path in (None, r.value.path)
            )

        query = produced_by_job_id, name, path, is_output
        paging = Paging(offset, limit, sort_by, reverse_sort)
        return self._page(models.FileModel, self.client.files, workflow_id, query, scan, paging)

    @endpoint
    def update_file(self, id: int, file_model: models.FileModel) -> models.FileModel:
        changes = self._values(models.FileModel.model_validate(file_model))
        return row_model(models.FileModel, self.client.files.update(id, **changes))

    @endpoint
    def delete_file(self, id: int) -> models.FileModel:
        return row_model(models.FileModel, *self.client.files.delete([id]))

    @endpoint
    def delete_files(self, workflow_id: int) -> models.DeleteCountResponse:
        return models.DeleteCountResponse(count=len(self.client.files.delete_all(workflow_id)))

    @endpoint
    def list_required_existing_files(self, id: int) -> models.ListRequiredExistingFilesResponse:
        """List the files that are read, and that no job writes."""
        links = self._links(id)
        ids = [links.files.rows[position].id for position in links.source_files()]
        return models.ListRequiredExistingFilesResponse(files=ids)

    @endpoint
    def create_user_data(
        self,
        user_data_model: models.UserDataModel,
        consumer_job_id: int | None = None,
        producer_job_id: int | None = None,
    ) -> models.UserDataModel:
        model = models.UserDataModel.model_validate(user_data_model)
        row = self.client.user_data.add(
            model.workflow_id,
            UserData(**self._values(model)),
            reader_id=consumer_job_id,
            writer_id=producer_job_id,
        )
        return row_model(models.UserDataModel, row)

    @endpoint
    def create_user_data_list(
        self, user_data_list_model: models.UserDataListModel
    ) -> models.UserDataListModel:
        given = models.UserDataListModel.model_validate(user_data_list_model).user_data
        rows = self._add(self.client.user_data, UserData, given)
        created = [row_model(models.UserDataModel, row) for row in rows]
        return models.UserDataListModel(user_data=created)

    @endpoint
    def get_user_data(self, id: int) -> models.UserDataModel:
        return row_model(models.UserDataModel, self.client.user_data.get(id))

    @endpoint
    def list_user_data(
        self,
        workflow_id: int,
        consumer_job_id: int | None = None,
        producer_job_id: int | None = None,
        offset: int | None = None,
        limit: int | None = None,
        sort_by: str | None = None,
        reverse_sort: bool | None = None,
        name: str | None = None,
        is_ephemeral: bool | None = None,
    ) -> models.Page[models.UserDataModel]:
        table = self.client.user_data

        def scan() -> Iterable[Row[UserData]]:
            users = {"input_user_data": consumer_job_id, "output_user_data": producer_job_id}
            linked = [
                set(getattr(self._job_of(workflow_id, job_id).details, field))
                for field, job_id in users.items()
                if job_id is not None
            ]
            if linked:
                rows = table.at(workflow_id, set.intersection(*linked))
            else:
                rows = table.all(workflow_id)
            named = (row for row in rows if name in (None, row.value.name))
            return (row for row in named if is_ephemeral in (None, row.value.is_ephemeral))

        query = consumer_job_id, producer_job_id, name, is_ephemeral
        paging = Paging(offset, limit, sort_by, reverse_sort)
        return self._page(models.UserDataModel, table, workflow_id, query, scan, paging)

    @endpoint
    def update_user_data(
        self, id: int, user_data_model: models.UserDataModel
    ) -> models.UserDataModel:
        model = models.UserDataModel.model_validate(user_data_model)
        cleared = {"data": None} if "data" in model.model_fields_set else {}
        row = self.client.user_data.update(id, **cleared | self._values(model))
        return row_model(models.UserDataModel, row)

    @endpoint
    def delete_user_data(self, id: int) -> models.UserDataModel:
        return row_model(models.UserDataModel, *self.client.user_data.delete([id]))

    @endpoint
    def delete_all_user_data(self, workflow_id: int) -> models.DeleteCountResponse:
        return models.DeleteCountResponse(count=len(self.client.user_data.delete_all(workflow_id)))

    @endpoint
    def list_missing_user_data(self, id: int) -> models.ListMissingUserDataResponse:
        """List the records without data that are read, and that no job writes."""
        ids = [row.id for row in self._links(id).user_data.sources() if row.value.data is None]
        return models.ListMissingUserDataResponse(user_data=ids)

    def _page(
        self,
        kind: type[M],
        table: Rows[Any],
        workflow_id: int,
        query: Hashable,
        scan: Callable[[], Iterable[Row[Any]]],
        paging: Paging,
    ) -> models.Page[M]:
        """Return a page of the rows that `scan` finds, whose order is kept for the next page."""
        field = paging.sort_field(kind, "id", "workflow_id")

        def order() -> Windowed[tuple[int, ...]]:
            rows = scan()
            if field:
                rows = by_value((row, getattr(row.value, field)) for row in rows)
            return of_numbers(((row.position,) for row in rows), 1)

        def read(keys: list[tuple[int, ...]]) -> Iterable[Row[Any]]:
            rows = {row.position: row for row in table.at(workflow_id, (at for (at,) in keys))}
            return (rows[at] for (at,) in keys if at in rows)

        positions = self._shared.lists.get(
            self.store, workflow_id, (kind, query, field), order, follows_progress=False
        )
        return paging.page(kind, positions.mapped(read), row_record)

    def _values(self, model: models.FileModel | models.UserDataModel) -> dict[str, Any]:
        return self._fields(model, "id", "workflow_id")

    def _add(
        self,
        table: Rows[Any],
        kind: type[File | UserData],
        given: Sequence[models.FileModel | models.UserDataModel],
    ) -> list[Row[Any]]:
        return [
            row
            for workflow_id, own in groupby(given, attrgetter("workflow_id"))
            for row in table.add_all(workflow_id, [kind(**self._values(each)) for each in own])
        ]

    def _links(self, workflow_id: int) -> Links:
        return Links.of_workflow(self.store, workflow_id)
