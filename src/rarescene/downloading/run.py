"""A download from start to end: say the size, fetch the dates that the folder lacks, and report."""

from collections.abc import Sequence
from datetime import date

from rarescene.downloading.area import Area
from rarescene.downloading.assets import BadAssetError
from rarescene.downloading.catalogs import Catalog
from rarescene.downloading.folder import DateRecord, DownloadFolder, Outcome
from rarescene.downloading.joining import DateFetcher
from rarescene.downloading.period import Period
from rarescene.downloading.plan import Plan, plan_download
from rarescene.downloading.results import Download
from rarescene.errors import InputError, ServerError
from rarescene.formatting import count, listed, percent
from rarescene.io.products.product import Product
from rarescene.io.remote.dataset import no_georeferencing_warning
from rarescene.io.unfinished_downloads import MARKER
from rarescene.notices import warning
from rarescene.progress import announce, log, log_notices, progress, shows_bars
from rarescene.threads import ahead

_DATES_AT_ONCE = 4  # the time goes in waiting for the server, so this is not the number of cores
_MOST_NOTICES = 3  # of single products


def run_download(
    catalog: Catalog,
    area: Area,
    period: Period,
    folder: DownloadFolder,
    notices: list[str],
    *,
    bands: Sequence[int | str] | None,
    skip_bad: bool,
    dry_run: bool,
) -> Download:
    """Bring a folder up to date for a period. `notices` are those of reading the area."""
    plan = plan_download(catalog, area, period, bands, folder, notices)
    log_notices(notices)
    announce(plan.describe())
    plan.check_size(folder.path)
    if not dry_run:
        with folder.writing():
            _mark_pending(plan, folder)
            later = _fetch_dates(plan, catalog, folder, skip_bad) + _remarks(plan, folder)
        log_notices(later)
        notices += later
        _check_any_date(plan, folder)

    def days(outcome: Outcome) -> list[date]:
        return [day for day in plan.record.days(outcome) if day in period]

    return Download(
        folder=folder.path,
        catalog=catalog.address,
        collection=catalog.collection,
        bands=plan.record.bands,
        width=plan.layout.grid.width,
        height=plan.layout.grid.height,
        crs=str(plan.layout.grid.crs),
        estimated_bytes=plan.size,
        dates=[day for day in days(Outcome.WRITTEN) if folder.file(day).exists()],
        fetched=[day for day in days(Outcome.WRITTEN) if day in plan.wanted and not dry_run],
        clouded=days(Outcome.CLOUDED),
        bad=days(Outcome.BAD),
        pending=list(plan.wanted) if dry_run else [],
        notices=notices,
    )


def _mark_pending(plan: Plan, folder: DownloadFolder) -> None:
    """Record the dates to fetch. Those left over from another period stay pending, unless the user
    has given them up by deleting the marker."""
    for day in plan.record.days(Outcome.PENDING):
        if day in plan.period or not folder.is_marked:
            del plan.record.dates[day]
    for day in plan.wanted:
        _note(plan, day, Outcome.PENDING)
    folder.save(plan.record)


def _note(plan: Plan, day: date, outcome: Outcome) -> None:
    plan.record.dates[day] = DateRecord(outcome=outcome, items=[s.id for s in plan.scenes[day]])


def _fetch_dates(plan: Plan, catalog: Catalog, folder: DownloadFolder, skip_bad: bool) -> list[str]:
    """Fetch the wanted dates, and return notices. One with a bad file does not stop the others."""
    faults: dict[date, BadAssetError] = {}
    notices: list[str] = []
    steps = sum(map(len, plan.wanted.values())) * (len(plan.record.bands) + 1)
    # rasterio hides this warning of its own in a way that threads undo for each other.
    with progress("Downloading", steps) as advance, no_georeferencing_warning():
        fetcher = DateFetcher(catalog, plan.layout, plan.record.bands, plan.has_quality, advance)

        def fetch(day: date) -> None:
            products: list[Product] = []
            try:
                products = fetcher.fetch(plan.wanted[day], folder.file(day))
                if not products:  # a newer version may find clouds where the earlier one did not
                    folder.remove(day)
                outcome = Outcome.WRITTEN if products else Outcome.CLOUDED
            except BadAssetError as error:
                faults[day], outcome = error, Outcome.BAD if skip_bad else Outcome.PENDING
            with folder.saving:
                notices.extend(notice for product in products for notice in product.notices)
                _note(plan, day, outcome)
                folder.save(plan.record)

        try:
            with ahead(fetch, plan.wanted, _DATES_AT_ONCE) as results:
                for number, (day, _) in enumerate(zip(plan.wanted, results, strict=True), 1):
                    if not shows_bars():  # where there is no bar
                        outcome = "failed" if day in faults else plan.record.dates[day].outcome
                        log.info(f"{day}: {outcome} ({number:,} of {len(plan.wanted):,}).")
        except ServerError as error:
            raise ServerError(f"{error} The finished dates are kept in {folder.path}.") from None
    if faults and not skip_bad:
        raise InputError(
            f"The download into {folder.path} lacks {listed(sorted(faults))}. "
            f"{faults[min(faults)]} Run the same command to try again, or add --skip-bad to go on "
            "without such dates."
        )
    notices = sorted(set(notices))
    if more := notices[_MOST_NOTICES:]:
        notices[_MOST_NOTICES:] = [f"There are {count(len(more), 'more notice')} of that kind."]
    return notices + [warning(f"Left out {day}. {faults[day]}") for day in sorted(faults)]


def _remarks(plan: Plan, folder: DownloadFolder) -> list[str]:
    """Notices of what the folder holds or lacks beyond the request."""
    notices = []
    scenes = [scene for each in plan.scenes.values() for scene in each]
    if (share := plan.layout.covered_share(scenes)) < 1:
        notices.append(warning(f"The scenes reach only {percent(share)} of the area."))
    others = [day for day in plan.record.days(Outcome.WRITTEN) if day not in plan.period]
    if others := [day for day in others if folder.file(day).exists()]:
        notices.append(
            f"{folder.path} also holds {count(len(others), 'date')} outside this period, between "
            f"{others[0]} and {others[-1]}."
        )
    if pending := plan.record.days(Outcome.PENDING):
        notices.append(
            warning(
                f"{folder.path} is still unfinished. Download --from {pending[0]} --to "
                f"{pending[-1]} too, or delete {MARKER} there to go without those dates."
            )
        )
    return notices


def _check_any_date(plan: Plan, folder: DownloadFolder) -> None:
    if not any(folder.file(day).exists() for day in plan.scenes):
        is_clouded = not {*plan.scenes} & {*plan.record.days(Outcome.BAD)}
        raise InputError(
            f"The catalogue has {count(len(plan.scenes), 'date')} from {plan.period}, and none "
            f"{'has a clear pixel in the area' if is_clouded else 'is both clear and readable'}. "
            "Widen or move --from and --to."
        )
