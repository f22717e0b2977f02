import numpy as np

from table import case, complex_, real

fft = np.fft
OF_REAL = (fft.rfft, fft.ihfft, fft.rfft2, fft.rfftn)


def signal(func, *shape):
    return real(*shape) if func in OF_REAL else complex_(*shape)


CASES = [
    *(
        case(func, signal(func, 4, 3), **options)
        for func in (fft.fft, fft.ifft, fft.rfft, fft.irfft, fft.hfft, fft.ihfft)
        for options in (
            {},
            {"n": 2, "norm": "forward"},
            {"n": 3, "axis": 0, "norm": "backward"},
            {"n": 9, "axis": -2, "norm": "ortho"},
        )
    ),
    *(case(func, real(4)) for func in (fft.fft, fft.irfft)),
    *(
        case(func, signal(func, 2, 4, 3), **options)
        for func in (
            *(fft.fft2, fft.ifft2, fft.rfft2, fft.irfft2),
            *(fft.fftn, fft.ifftn, fft.rfftn, fft.irfftn),
        )
        for options in ({}, {"s": (-1, 5), "axes": (2, 0), "norm": "ortho"})
    ),
    *(case(f, real(3, 4), axes) for f in (fft.fftshift, fft.ifftshift) for axes in (None, 0)),
]
