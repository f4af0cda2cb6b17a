"""What tools/sanitize_on_gpu.py runs leaves no kernel out."""

import gc

from kernel_jobs import all_jobs, all_kernels, watching_launches


def test_every_kernel_is_launched(gpu, tmp_path):
    with watching_launches() as launched:
        for job in all_jobs(tmp_path):
            job()
        gc.collect()
    assert len(launched) > 100
    assert launched == all_kernels(), "add a small job to kernel_jobs.py"
