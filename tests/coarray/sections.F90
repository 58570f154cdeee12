! Sections of each kind of coarray, against plain Fortran assignment.
#define BOUNDS -2:4, 5, 0:3
#define S1 s(1, 1):s(2, 1):s(3, 1)
#define S2 s(1, 2):s(2, 2):s(3, 2)
#define S3 s(1, 3):s(2, 3):s(3, 3)
#define T1 t(1, 1):t(2, 1):t(3, 1)
#define T2 t(1, 2):t(2, 2):t(3, 2)
#define T3 t(1, 3):t(2, 3):t(3, 3)
module sections
  use support
  implicit none
  type :: holder
    integer :: padding
    integer :: fixed(BOUNDS)
    integer, allocatable :: grown(:, :, :)
  end type

contains

  subroutine sections_behave_as_plain_assignment()
    integer, save :: fixed(BOUNDS)[*]
    integer, allocatable :: grown(:, :, :)[:], model(:, :, :, :), vector(:)
    type(holder), save :: box[*]
    integer, dimension(BOUNDS) :: local, got, expected
    integer(2) :: narrow(BOUNDS)
    real(8) :: wide(BOUNDS)
    integer :: s(3, 3), t(3, 3), n(3), k(3), i, segment, statement, actor, p, q
    allocate(grown(BOUNDS)[*])
    allocate(box%grown(BOUNDS), model(BOUNDS, images))
    local = reshape([(i, i = 1, size(local))], shape(local))

#define NAME 'static'
#define OWN fixed
#define ON(x, y, z, image) fixed(x, y, z)[image]
#define FORMS 13
#include "sections.inc"

#define NAME 'allocatable'
#define OWN grown
#define ON(x, y, z, image) grown(x, y, z)[image]
#define FORMS 13
#include "sections.inc"

#define NAME 'allocatable component'
#define OWN box%grown
#define ON(x, y, z, image) box[image]%grown(x, y, z)
#define FORMS 13
#include "sections.inc"

! gfortran 12 cannot compile a vector subscript of such a component.
#define NAME 'fixed component'
#define OWN box%fixed
#define ON(x, y, z, image) box[image]%fixed(x, y, z)
#define FORMS 11
#include "sections.inc"
  end subroutine

  ! Larger than a pool, a message and the guess at an answer's size.
  subroutine large_sections_arrive_whole()
    integer, parameter :: n = 1100
    integer, allocatable :: grid(:, :)[:], got(:, :)
    integer :: i
    allocate(grid(n, n)[*])
    grid = reshape([(i, i = 1, n * n)], [n, n]) + me
    sync all
    got = grid(n:1:-2, 2:n)[next]
    call check(all(got == grid(n:1:-2, 2:n) - me + next), 'a large get')
    sync all
    grid(1:n:2, :n - 1)[next] = got
    sync all
    call check(all(grid(1:n:2, :n - 1) == got - next + me), 'a large put')
  end subroutine
end module
