from django.db import models
from django.utils import timezone


class Transfer(models.Model):
    """A save or a deletion that the folder or bucket has yet to see. A name's last one holds."""

    name = models.CharField(max_length=255, db_index=True)
    data = models.BinaryField(null=True)  # None deletes the file.
    due_at = models.DateTimeField(default=timezone.now)
    created_at = models.DateTimeField(default=timezone.now)
